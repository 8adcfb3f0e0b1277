"""The `registries` section of the config file."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field, HttpUrl, field_validator, model_validator


class RegistryConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    url: HttpUrl = Field(description="Another instance, such as https://tools.example.com.")
    key: str | None = Field(None, repr=False, description="A key of that instance.")

    @model_validator(mode="before")
    @classmethod
    def _may_be_a_bare_url(cls, given: Any) -> Any:
        return {"url": given} if isinstance(given, str) else given

    @field_validator("key")
    @classmethod
    def _fits_a_header(cls, key: str | None) -> str | None:
        key = (key or "").strip()
        if not (key.isascii() and key.isprintable()):
            raise ValueError("has characters that no key has; copy it again")
        return key or None
