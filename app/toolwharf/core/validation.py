"""Check a call's arguments, and word each fault so that a model can mend it."""

from itertools import islice

import jsonschema_rs

from toolwharf.core.errors import ToolError
from toolwharf.core.jsontext import Json

MAX_FAULTS = 5
MAX_FAULT_CHARS = 300


class ArgumentCheck:
    def __init__(self, tool: str, schema: Json) -> None:
        self._tool = tool
        self._names = list(schema.get("properties", {}))
        self._optional = set(self._names) - set(schema.get("required", ()))
        try:
            self._validator = jsonschema_rs.Draft202012Validator(
                schema, validate_formats=False, offline=True
            )
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            raise ToolError(
                f"{tool} cannot be called, because its input schema is not valid: "
                f"{_shorten(str(error))}. Its source has to mend the schema.",
                type="invalid_schema",
            ) from error

    def __call__(self, arguments: Json) -> Json:
        """Return the arguments to run with, or raise ToolError."""
        try:
            if self._validator.is_valid(arguments):
                return arguments
            arguments = self._without_idle_nulls(arguments)
            errors = islice(self._validator.iter_errors(arguments), MAX_FAULTS)
            faults = [_describe(error) for error in errors]
        except ValueError as error:  # nested too deeply, or text that is not Unicode
            faults = [_shorten(str(error))]
        if not faults:
            return arguments
        takes = _shorten(", ".join(self._names)) or "no arguments"
        raise ToolError(
            f"Bad arguments for {self._tool}: {'; '.join(faults)}. It takes: {takes}.",
            type="invalid_arguments",
        )

    def _without_idle_nulls(self, arguments: Json) -> Json:
        """Models write null for an option that they do not use; where null is no value, omit it."""
        refused = {
            e.instance_path[0] for e in self._validator.iter_errors(arguments) if e.instance_path
        }
        idle = refused & self._optional
        return {k: v for k, v in arguments.items() if v is not None or k not in idle}


def _describe(error: jsonschema_rs.ValidationError) -> str:
    place = ".".join(map(str, error.instance_path))
    return _shorten(f"{place}: {error.message}" if place else error.message)


def _shorten(text: str) -> str:
    """Keep both ends, since a message opens with the value and closes with the rule."""
    half = MAX_FAULT_CHARS // 2
    return text if len(text) <= MAX_FAULT_CHARS else f"{text[:half]} … {text[-half:]}"
