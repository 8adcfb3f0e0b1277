"""From one list of containers to the whole set of sources that they declare. Pure."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from toolwharf.core.errors import SourceError
from toolwharf.core.jsontext import Json
from toolwharf.sources.docker.config import apply_override
from toolwharf.sources.docker.containers import Container, origin_of
from toolwharf.sources.docker.labels import PREFIX, is_labelled, parse_labels, source_name
from toolwharf.sources.openapi.config import OpenAPIConfig

_RENAME = f"Give it another with the label {PREFIX}name."


@dataclass(frozen=True)
class Declaration:
    """A source as one container declares it: with a config, or else with a fault."""

    container_id: str | None = None
    container_name: str | None = None
    config: OpenAPIConfig | None = None
    fault: str | None = None


@dataclass(frozen=True, kw_only=True)
class Planner:
    overrides: Mapping[str, Json]
    # The container that toolwharf runs in, if any, and the engine's machine.
    own: Container | None
    host: str
    # The names that the config file and the API have given to other sources.
    taken: Collection[str] = ()
    # The containers that serve a source now. They keep it against their equals.
    serving: Collection[str | None] = ()

    def plan(self, containers: Sequence[Container]) -> dict[str, Declaration]:
        plan: dict[str, Declaration] = {}
        holders: dict[str, str] = {}
        nameless: dict[str, Declaration] = {}
        for container, name, declaration in self._best_claims_first(containers):
            if name is None:
                nameless.setdefault(container.group, declaration)
            elif holders.setdefault(name, container.group) == container.group:
                plan.setdefault(name, declaration)
            else:
                fault = f"Its source name, {name!r}, is in use by {holders[name]}. {_RENAME}"
                nameless.setdefault(container.group, _faulty(container, fault))
        for name in self.overrides.keys() - {*plan, *self.taken}:
            plan[name] = self._vacancy(name)
        for group, declaration in nameless.items():
            plan[_spare_name(group, declaration, {*plan, *self.taken})] = declaration
        return plan

    def _best_claims_first(
        self, containers: Sequence[Container]
    ) -> list[tuple[Container, str | None, Declaration]]:
        """Health chooses among a service's replicas, but never hands its name to another."""
        in_place = {c.group for c in containers if c.id in self.serving}

        def rank(claim: tuple[Container, str | None, Declaration]) -> tuple[object, ...]:
            container, _, declaration = claim
            return (
                bool(declaration.fault),
                container.group not in in_place,
                container.is_ailing,
                container.id not in self.serving,
                container.created,
                container.id,
            )

        return sorted(((c, *self._claim(c)) for c in containers if is_labelled(c.labels)), key=rank)

    def _claim(self, container: Container) -> tuple[str | None, Declaration]:
        """The name is None when the container cannot have the one that it asks for."""
        name = None
        try:
            name = self._name(container)
            return name, Declaration(container.id, container.name, self._config(name, container))
        except SourceError as error:
            return name, _faulty(container, str(error))

    def _name(self, container: Container) -> str:
        name = source_name(container.labels, default=container.service)
        if name in self.taken:
            raise SourceError(f"Its source name, {name!r}, is in use by another source. {_RENAME}")
        if name in self.overrides and not self._is_meant(name, container):
            raise SourceError(
                f"It asks for the name {name!r}, which has settings in the config file. If they "
                f"are meant for it, write `container: {container.group}` there. If not: {_RENAME}"
            )
        return name

    def _is_meant(self, name: str, container: Container) -> bool:
        """Any image can claim a name by label, so credentials follow the container's own name."""
        if meant := self.overrides[name].get("container"):
            return meant in (container.group, container.name)
        project = self.own and self.own.project
        beside_us = (f"{project}-{name}", f"{project}_{name}") if project else ()
        return container.group in (name, *beside_us)

    def _config(self, name: str, container: Container) -> OpenAPIConfig:
        labels = parse_labels(container.labels)
        origin = origin_of(container, labels, own=self.own, host=self.host)
        fields = {"url": origin + labels.path, **labels.settings}
        if labels.base_path:
            fields["base_url"] = origin + labels.base_path
        return apply_override(fields, self.overrides.get(name, {}))

    def _vacancy(self, name: str) -> Declaration:
        meant = self.overrides[name].get("container") or name
        return Declaration(
            fault=f"No running container called {meant} declares the source {name!r}. Start it "
            f"with the label {PREFIX}openapi, or correct `container:` in the config file."
        )


def _faulty(container: Container, fault: str) -> Declaration:
    return Declaration(container.id, container.name, fault=f"Container {container.name}: {fault}")


def _spare_name(group: str, declaration: Declaration, taken: Collection[str]) -> str:
    """A fault has to be seen, so it is listed under its container's name, or else its id."""
    with suppress(SourceError):
        if (name := source_name({}, default=group)) not in taken:
            return name
    return f"container-{declaration.container_id!s:.12}"
