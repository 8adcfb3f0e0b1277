"""All wiring: settings in, services and the application out."""

import asyncio
import logging
import os
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

from fastapi import FastAPI

from toolwharf.agent.turn import Agents
from toolwharf.api.access import Access, is_loopback
from toolwharf.api.app import build_app
from toolwharf.api.services import Services
from toolwharf.budget.results import Results
from toolwharf.budget.selection import Selector
from toolwharf.builtin.basics import basic_tools
from toolwharf.builtin.memory import memory_tools
from toolwharf.builtin.results import read_result_tool
from toolwharf.builtin.run_code import run_code_tool
from toolwharf.builtin.tool_store import tool_store_tool
from toolwharf.core.caller import ADMIN
from toolwharf.core.dispatcher import Dispatcher
from toolwharf.core.errors import RequestError, SettingsError, Unavailable
from toolwharf.core.registry import Entry, Registry
from toolwharf.core.source import FixedSource, Listing, Rule, SourceConfig
from toolwharf.core.tool import LOCAL, Tool
from toolwharf.models.pool import Models
from toolwharf.runs.decisions import Decisions
from toolwharf.runs.metrics import Metrics
from toolwharf.runs.recorder import CallRecorder
from toolwharf.runs.run import Runs
from toolwharf.sandbox.client import Sandbox
from toolwharf.search.engine import ToolSearch
from toolwharf.settings.load import load_settings
from toolwharf.settings.model import Settings
from toolwharf.sources.declared import DeclaredSources
from toolwharf.sources.docker.discovery import DockerDiscovery
from toolwharf.sources.functions import registered_tools
from toolwharf.sources.kinds import open_source
from toolwharf.sources.modules import import_modules
from toolwharf.store.approvals import StoredApprovals
from toolwharf.store.changes import Changes
from toolwharf.store.conversations import Conversations
from toolwharf.store.database import Database
from toolwharf.store.handles import Handles
from toolwharf.store.keys import Keys
from toolwharf.store.notes import Notes
from toolwharf.store.runs import StoredRuns
from toolwharf.store.sources import StoredSnapshots, StoredSources, Switches
from toolwharf.store.vault import Vault, secret_key_in

logger = logging.getLogger(__name__)

# Start-up waits this long for sources, so that the first request finds their tools.
SETTLE_SECONDS = 3
PURGE_EVERY_SECONDS = 600
DAY_SECONDS = 86_400


def create_app(config: str | os.PathLike[str] | None = None) -> FastAPI:
    """The service as an ASGI application, set up from the environment and a config file."""
    return app_for(load_settings(Path(config) if config else None))


def app_for(settings: Settings) -> FastAPI:
    is_open = not settings.api_key and is_loopback(settings.host)

    @asynccontextmanager
    async def serving() -> AsyncIterator[Services]:
        async with open_services(settings) as services, AsyncExitStack() as stack:
            if (
                not is_open
                and not settings.api_key
                and (key := await services.keys.create_first_admin())
            ):
                print(f"The admin key, shown only this once: {key}", file=sys.stderr, flush=True)
            await services.models.start()
            _background(stack, _keep_warm(services))
            yield services

    access = Access(admin_key=settings.api_key, is_open=is_open, cors_origins=settings.cors_origins)
    return build_app(serving, access, settings.limits)


@asynccontextmanager
async def open_services(
    settings: Settings, *, tools: Sequence[Tool] = ()
) -> AsyncIterator[Services]:
    """Everything but HTTP, with no model started yet. `tools` join the local ones."""
    import_modules(settings.modules, settings.folder)
    async with AsyncExitStack() as stack:
        database = _database(settings)
        stack.push_async_callback(database.close)
        sandbox = Sandbox(settings.sandbox)
        stack.push_async_callback(sandbox.close)
        await database.open()
        await sandbox.start()

        changes, conversations = Changes(database), Conversations(database)
        keys, handles, notes = Keys(database, changes), Handles(database), Notes(database)
        approvals = StoredApprovals(database, lifetime_seconds=settings.limits.approval_seconds)
        stored_runs = StoredRuns(database)
        stack.push_async_callback(_unless_unavailable, stored_runs.flush)

        embedding_model = (
            None if settings.embedding_model.lower() == "none" else settings.embedding_model
        )
        search = ToolSearch(embedding_model=embedding_model, cache_folder=settings.cache_folder)
        stack.push_async_callback(search.close)
        models = Models(settings.models, cache_folder=settings.cache_folder)
        stack.push_async_callback(models.close)
        registry = Registry(StoredSnapshots(database))
        stack.push_async_callback(registry.close)
        registry.subscribe(search.track)

        metrics = Metrics(registry)
        dispatcher = Dispatcher(recorder=CallRecorder(stored_runs, metrics), approvals=approvals)
        _share_cache_drops(dispatcher, changes)
        runs = Runs(registry, dispatcher, stored_runs, metrics)
        _export_traces(runs, stack)
        decisions = Decisions(approvals, keys, registry, runs)
        stack.push_async_callback(decisions.close, settings.limits.drain_seconds)
        results = Results(handles)
        agents = Agents(
            configs=settings.agents,
            models=models,
            selector=Selector(search),
            results=results,
            runs=runs,
            decisions=decisions,
            conversations=conversations,
        )

        built_in = [
            *basic_tools(),
            tool_store_tool(search),
            read_result_tool(results),
            *memory_tools(notes),
        ]
        if sandbox.available:
            built_in.append(run_code_tool(sandbox))
        await registry.add(_local_source([*built_in, *registered_tools(), *tools], settings))
        _start_configured_sources(registry, settings)
        sources = DeclaredSources(registry, StoredSources(database), Switches(database), changes)
        discovery = DockerDiscovery(settings.docker, registry, overrides=settings.docker_sources)

        await changes.poll()
        _background(stack, changes.run())
        _background(stack, stored_runs.run())
        _background(stack, _purge(settings, stored_runs, approvals, conversations, handles))
        if settings.docker.host:
            _background(stack, discovery.run())
        await registry.settled(SETTLE_SECONDS)
        yield Services(
            agents=agents,
            changes=changes,
            conversations=conversations,
            database=database,
            decisions=decisions,
            discovery_status=discovery.status,
            dispatcher=dispatcher,
            limits=settings.limits,
            keys=keys,
            metrics=metrics,
            models=models,
            notes=notes,
            registry=registry,
            runs=runs,
            sandbox=sandbox,
            search=search,
            sources=sources,
        )


def _database(settings: Settings) -> Database:
    try:
        if not (settings.database_url and settings.secret_key):
            settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        vault = Vault(settings.secret_key or secret_key_in(settings.home))
    except OSError as error:
        raise SettingsError(
            f"The data folder {settings.home} cannot be used: {error.strerror}. "
            "Point TOOLWHARF_HOME at a folder that is writable."
        ) from None
    return Database(settings.database_url or f"sqlite:///{settings.home}/toolwharf.sqlite3", vault)


def _local_source(tools: Iterable[Tool], settings: Settings) -> Entry:
    """A user's tool replaces a built-in one of the same name."""
    listing = Listing(tuple({tool.name: tool for tool in tools}.values()), title="Built-in tools")
    own_notes: dict[str, Rule] = {"save_note": "allow", "forget_note": "allow"}
    config = SourceConfig(
        type=LOCAL, rules=own_notes | settings.local_rules, max_concurrent_calls=1024
    )
    return Entry(LOCAL, FixedSource(listing), config, "builtin")


def _start_configured_sources(registry: Registry, settings: Settings) -> None:
    for name, config in settings.sources.items():
        try:
            registry.start(
                Entry(name, open_source(name, config, settings.folder), config, "config")
            )
        except RequestError as error:
            raise SettingsError(f"sources.{name}: {error}") from None


def _share_cache_drops(dispatcher: Dispatcher, changes: Changes) -> None:
    async def drop(topic: str) -> None:
        dispatcher.cache.drop(topic.removeprefix("cache:"))

    changes.watch("cache:*", drop)
    dispatcher.on_cache_drop = lambda source: changes.tell_others(f"cache:{source}")


def _export_traces(runs: Runs, stack: AsyncExitStack) -> None:
    if any(
        os.environ.get(f"OTEL_EXPORTER_OTLP_{name}") for name in ("ENDPOINT", "TRACES_ENDPOINT")
    ):
        from toolwharf.runs.traces import Traces  # its exporter is slow to import

        traces = Traces()
        runs.on_end = traces.export
        stack.push_async_callback(asyncio.to_thread, traces.close)


async def _purge(
    settings: Settings,
    runs: StoredRuns,
    approvals: StoredApprovals,
    conversations: Conversations,
    handles: Handles,
) -> None:
    limits = settings.limits
    while True:
        with suppress(Unavailable):
            await handles.purge()
            await runs.purge(time.time() - limits.run_retention_days * DAY_SECONDS)
            await approvals.purge(time.time() - limits.run_retention_days * DAY_SECONDS)
            if days := limits.conversation_retention_days:
                await conversations.purge(time.time() - days * DAY_SECONDS)
        await asyncio.sleep(PURGE_EVERY_SECONDS)


async def _keep_warm(services: Services) -> None:
    changed = asyncio.Event()
    services.registry.subscribe(lambda catalog: changed.set())
    while await changed.wait():
        changed.clear()
        await services.agents.warm(services.registry.catalog.visible_to(ADMIN))


async def _unless_unavailable(work: Callable[[], Awaitable[None]]) -> None:
    with suppress(Unavailable):
        await work()


def _background(stack: AsyncExitStack, work: Coroutine[None, None, None]) -> None:
    """Run `work` until the stack unwinds."""

    def report(task: asyncio.Task[None]) -> None:
        if not task.cancelled() and task.exception():
            logger.error("Background work stopped", exc_info=task.exception())

    task = asyncio.create_task(work)
    task.add_done_callback(report)
    stack.push_async_callback(asyncio.wait, [task])
    stack.callback(task.cancel)
