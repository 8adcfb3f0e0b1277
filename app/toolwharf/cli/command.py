"""What every client command shares: --url, --json, and how a failure ends it."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, Concatenate, ParamSpec

import typer

from toolwharf.cli.client import Client
from toolwharf.cli.logins import key_for, service_url
from toolwharf.cli.output import Exit, Failure, note, show_json
from toolwharf.core.errors import ToolwharfError

P = ParamSpec("P")

UrlOption = Annotated[
    str | None,
    typer.Option(
        "--url", help="The service. Default: TOOLWHARF_URL, the last login, or this machine."
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]

_KEYWORD = inspect.Parameter.KEYWORD_ONLY
_SHARED = [
    inspect.Parameter("context", _KEYWORD, annotation=typer.Context),
    inspect.Parameter("service", _KEYWORD, annotation=UrlOption, default=None),
    inspect.Parameter("wants_json", _KEYWORD, annotation=JsonOption, default=False),
]


def command(function: Callable[Concatenate[Client, P], None]) -> Callable[..., None]:
    """Hand a command its client. The shared options work before its name or after it."""

    @functools.wraps(function)
    def run(context: typer.Context, service: str | None, wants_json: bool, **options: Any) -> None:
        before = context.find_root().params
        wants_json = wants_json or before["wants_json"]
        try:
            url = service_url(service or before["service"])
            call: Callable[..., None] = function
            call(Client(url, key_for(url), wants_json=wants_json), **options)
        except (Failure, ToolwharfError) as error:
            if wants_json:
                show_json({"error": {"message": str(error)}})
            note(error, "red")
            raise typer.Exit(error.code if isinstance(error, Failure) else Exit.FAILED) from None

    parameters = [*list(inspect.signature(function).parameters.values())[1:], *_SHARED]
    run.__dict__["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def names_at(path: str, **params: str) -> Callable[[typer.Context, str], list[str]]:
    """Complete an argument from a list of the service's."""

    def complete(ctx: typer.Context, incomplete: str) -> list[str]:
        try:
            url = service_url(ctx.params.get("service") or ctx.find_root().params.get("service"))
            items = Client(url, key_for(url)).every(path, limit=None, **params)
        except Failure:
            return []
        names = (item.get("id") or item["name"] for item in items)
        return [name for name in names if name.startswith(incomplete)]

    return complete


def group(name: str, about: str, listing: Callable[..., None]) -> typer.Typer:
    """Commands on one kind of thing. With none named, it lists them."""
    app = typer.Typer(name=name, help=about)
    app.command("list")(listing)

    @app.callback(invoke_without_command=True)
    def by_default(
        context: typer.Context, service: UrlOption = None, wants_json: JsonOption = False
    ) -> None:
        shared = context.find_root().params
        shared |= {
            "service": service or shared["service"],
            "wants_json": wants_json or shared["wants_json"],
        }
        if not context.invoked_subcommand:
            listing(context, service=None, wants_json=False)

    return app
