"""From one list of containers to the whole set of sources that they declare. Pure."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from toolwharf.core.errors import SourceError
from toolwharf.core.jsontext import Json
from toolwharf.sources.docker.config import apply_override
from toolwharf.sources.docker.containers import Container, origin_of
from toolwharf.sources.docker.labels import (
    PREFIX,
    as_source_name,
    is_labelled,
    parse_labels,
    source_name,
)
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
        claims = [
            (container, *self._claim(container))
            for container in containers
            if is_labelled(container.labels)
        ]
        claims.sort(key=lambda claim: self._rank(claim[0], claim[2]))
        plan: dict[str, Declaration] = {}
        groups: dict[str, str] = {}
        nameless: dict[str, Declaration] = {}
        for container, name, declaration in claims:
            if name is None:
                nameless.setdefault(container.group, declaration)
            elif groups.setdefault(name, container.group) == container.group:
                plan.setdefault(name, declaration)
            else:
                fault = f"Its source name, {name!r}, is in use by {groups[name]}. {_RENAME}"
                nameless.setdefault(container.group, _faulty(container, fault))
        for name in self.overrides:
            plan.setdefault(name, self._vacancy(name))
        # A fault has to be seen, so it is listed under the container's own name.
        for group, declaration in nameless.items():
            name = as_source_name(group)
            if name in plan or name in self.taken or name in ("local", "skills"):
                name = f"container-{(declaration.container_id or '')[:12]}"
            plan[name] = declaration
        return {name: declared for name, declared in plan.items() if name not in self.taken}

    def _rank(self, container: Container, declaration: Declaration) -> tuple[object, ...]:
        is_new = container.id not in self.serving
        return bool(declaration.fault), container.is_ailing, is_new, container.created, container.id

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
