"""The `skills` section of the config file."""

from typing import Any, Literal

from pydantic import Field, field_validator, model_validator

from toolwharf.core.source import SourceConfig

SOURCE = "skills"


class SkillsConfig(SourceConfig):
    type: Literal["skills"] = "skills"
    folders: list[str] = Field([], description="Searched for folders that hold a SKILL.md.")
    refresh_seconds: float = Field(10, gt=0, description="How often they are searched again.")

    @model_validator(mode="before")
    @classmethod
    def _may_be_just_the_folders(cls, given: Any) -> Any:
        return {"folders": given} if isinstance(given, str | list) else given

    @field_validator("folders", mode="before")
    @classmethod
    def _may_be_one(cls, folders: Any) -> Any:
        return [folders] if isinstance(folders, str) else folders
