"""The engine's container list, and the address at which each container can be reached."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from toolwharf.core.errors import SourceError
from toolwharf.core.jsontext import Json
from toolwharf.sources.docker.labels import PREFIX, Labels

# SSH, mail, DNS, TLS, databases and brokers: often exposed beside an API, and never the API.
_NOT_HTTP = frozenset({22, 25, 53, 443, 1883, 2222, 3306, 5432, 5672, 6379, 8443, 9443, 27017})


@dataclass(frozen=True)
class Container:
    id: str
    name: str
    created: int
    labels: Mapping[str, str]
    # Its health check, if it has one, is failing or has yet to pass.
    is_ailing: bool
    network_mode: str
    # Its address, by network name.
    addresses: Mapping[str, str]
    # Its exposed TCP ports, each with the host address and port that publish it.
    ports: Mapping[int, tuple[str, int] | None]

    @property
    def project(self) -> str | None:
        return self._label("compose.project") or self._label("stack.namespace")

    @property
    def service(self) -> str:
        in_swarm = self._label("swarm.service.name").removeprefix(f"{self.project}_")
        return self._label("compose.service") or in_swarm or self.name

    @property
    def group(self) -> str:
        """The name that replicas share, cut from the container's name, which no image sets."""
        if self._label("swarm.service.name"):
            return re.sub(r"\.\w+\.[a-z0-9]{25}$", "", self.name)
        if self._label("compose.service"):
            # Compose puts the old container's id in front while it replaces one.
            return re.sub(r"^[0-9a-f]{12}_|[-_]\d+$", "", self.name)
        return self.name

    def _label(self, key: str) -> str:
        # An image that Compose built keeps some of its labels, wherever it is run.
        if key.startswith("compose.") and "com.docker.compose.container-number" not in self.labels:
            return ""
        return self.labels.get(f"com.docker.{key}", "")


def read_containers(listed: Sequence[Json]) -> list[Container]:
    """Keep those that are running, and are not a `docker compose run` of some service."""
    found = {entry["Id"]: _container(entry) for entry in listed if entry["State"] == "running"}
    for container in list(found.values()):
        if lender := found.get(container.network_mode.removeprefix("container:")):
            found[container.id] = replace(
                container, addresses=lender.addresses, ports={**lender.ports, **container.ports}
            )
    return [c for c in found.values() if c.labels.get("com.docker.compose.oneoff") != "True"]


def origin_of(container: Container, labels: Labels, *, own: Container | None, host: str) -> str:
    """`own` is toolwharf's container, if it has one, and `host` is the engine's machine."""
    port = labels.port or _only_port(container)
    if labels.network and not _named(container, labels.network):
        raise SourceError(
            f"The label {PREFIX}network names a network that the container is not on. "
            f"Use one of: {', '.join(container.addresses) or 'it has none'}."
        )
    networks = _named(container, labels.network) if labels.network else list(container.addresses)
    if own and own.network_mode != "host":
        shared = [network for network in networks if network in own.addresses]
        if not shared:
            ours = next(iter(own.addresses), "NETWORK")
            raise SourceError(
                f"It shares no network with toolwharf, which is on: {', '.join(own.addresses)}. "
                f"Add that network to it, or run: docker network connect {ours} {container.name}"
            )
        return _origin(container.addresses[shared[0]], port)
    if container.network_mode == "host":
        return _origin(host, port)
    # From the host, a published port also works where the engine is rootless or in a VM.
    if not labels.network and (published := container.ports.get(port)):
        address, public_port = published
        return _origin(host if address in ("", "0.0.0.0", "::") else address, public_port)
    if not networks:
        raise SourceError(f"It is on no network. Connect it to one, or publish port {port}.")
    return _origin(container.addresses[networks[0]], port)


def _container(entry: Json) -> Container:
    networks = (entry.get("NetworkSettings") or {}).get("Networks") or {}
    ports: dict[int, tuple[str, int] | None] = {}
    # Sorted, since the engine's order changes from one list to the next.
    for port in sorted(entry.get("Ports") or [], key=lambda port: port.get("IP", "")):
        if port["Type"] == "tcp" and not ports.get(port["PrivatePort"]):
            public = port.get("PublicPort")
            ports[port["PrivatePort"]] = (port.get("IP", ""), public) if public else None
    return Container(
        id=entry["Id"],
        # A link adds a name such as /other/alias.
        name=min(entry.get("Names") or [entry["Id"]], key=lambda n: n.count("/")).lstrip("/"),
        created=entry["Created"],
        labels=entry.get("Labels") or {},
        is_ailing=bool(re.search("unhealthy|starting", entry.get("Status", ""))),
        network_mode=(entry.get("HostConfig") or {}).get("NetworkMode", ""),
        addresses={
            name: address
            for name, network in sorted(networks.items())
            # Swarm's ingress network carries published ports only.
            if name != "ingress"
            and (address := network.get("IPAddress") or network.get("GlobalIPv6Address"))
        },
        ports=ports,
    )


def _only_port(container: Container) -> int:
    ports = sorted(container.ports.keys() - _NOT_HTTP)
    if len(ports) != 1:
        exposed = f"the ports {', '.join(map(str, ports[:10]))}" if ports else "no HTTP port"
        raise SourceError(f"It exposes {exposed}. Say which serves the API with {PREFIX}port.")
    return ports[0]


def _named(container: Container, network: str) -> list[str]:
    """Compose puts its project's name before the name that the user wrote."""
    names = (network, f"{container.project}_{network}")
    return [name for name in names if name in container.addresses]


def _origin(address: str, port: int) -> str:
    return f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
