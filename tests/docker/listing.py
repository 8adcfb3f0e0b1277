"""Entries of the engine's container list, shaped as the engine sends them."""

import hashlib

LABELLED = {"toolwharf.openapi": "/openapi.json"}


def listed(name, labels=LABELLED, *, ports=(8000,), networks=None, created=1, **fields):
    networks = {"wharf": "10.0.0.5"} if networks is None else networks
    return {
        "Id": hashlib.sha256(f"{name} {created}".encode()).hexdigest(),
        "Names": [f"/{name}"],
        "Created": created,
        "Labels": labels,
        "State": "running",
        "Status": "Up 2 seconds",
        "Ports": [{"Type": "tcp", "PrivatePort": port} for port in ports],
        "HostConfig": {"NetworkMode": "default"},
        "NetworkSettings": {"Networks": {n: {"IPAddress": ip} for n, ip in networks.items()}},
        **fields,
    }


def composed(project, service, number=1, labels=LABELLED, **fields):
    ours = {"project": project, "service": service, "container-number": str(number)}
    labels = labels | {f"com.docker.compose.{key}": value for key, value in ours.items()}
    return listed(f"{project}-{service}-{number}", labels, **fields)
