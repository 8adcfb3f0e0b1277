"""What the operator says about Docker: where the engine is, and what no label may say."""

from pydantic import BaseModel, ConfigDict, Field, field_validator

from toolwharf.core.jsontext import Json
from toolwharf.sources.openapi.config import OpenAPIConfig


class DockerConfig(BaseModel):
    """Discovery of labelled containers."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    host: str | None = Field(
        None,
        description="The engine or its proxy, such as unix:///var/run/docker.sock. "
        "Discovery is off without it.",
    )

    @field_validator("host")
    @classmethod
    def _check_host(cls, host: str | None) -> str | None:
        host = (host or "").strip()
        if host.startswith("/"):
            return f"unix://{host}"
        if host and not host.startswith(("unix://", "npipe://", "tcp://", "http://")):
            raise ValueError("write it like unix:///var/run/docker.sock or tcp://proxy:2375")
        return host or None


def check_override(fields: Json) -> None:
    """Raise ValueError (often Pydantic's) unless `fields` suit a `type: docker` source."""
    for key in ("url", "document"):
        if key in fields:
            raise ValueError(
                f"`{key}` comes from the container's toolwharf.openapi label; "
                "remove it, or use `type: openapi`"
            )
    if not isinstance(fields.get("container", ""), str):
        raise ValueError("`container` is the name of one container or service, such as myapp-shop")
    certificate = apply_override({"url": "http://container"}, fields).ca_certificate
    if certificate and "-----BEGIN" not in certificate:
        raise ValueError("`ca_certificate` of a labelled container is PEM text, not a file")


def apply_override(labelled: Json, override: Json) -> OpenAPIConfig:
    """The config file beats the labels, but a tool that either one excludes stays out."""
    fields = labelled | {key: value for key, value in override.items() if key != "container"}
    if "exclude" in labelled and "exclude" in override:
        fields["exclude"] = labelled["exclude"] + override["exclude"]
    return OpenAPIConfig.model_validate(fields)
