"""Check a call's arguments, and word each fault so that a model can mend it."""

from collections.abc import Iterable, Iterator
from itertools import islice

import jsonschema_rs

from toolwharf.core.errors import ToolError
from toolwharf.core.jsontext import Json, dumps

MAX_FAULTS = 5
MAX_FAULT_CHARS = 400
MAX_BRANCHES = 6

Fault = jsonschema_rs.ValidationError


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
            errors = _causes(self._validator.iter_errors(arguments))
            faults = list(dict.fromkeys(map(_describe, islice(errors, MAX_FAULTS))))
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


def _causes(errors: Iterable[Fault]) -> Iterator[Fault]:
    """In place of "fits no branch", the faults against the branch that was most likely meant."""
    for error in errors:
        branches = _near_branches(error)
        yield from _causes(branches[0]) if len(branches) == 1 else [error]


def _near_branches(error: Fault) -> list[list[Fault]]:
    """The branches of a failed union that the value came closest to."""
    if error.kind.name not in ("anyOf", "oneOf"):
        return []
    depth = len(error.instance_path)

    def distance(branch: list[Fault]) -> tuple[bool, bool, int]:
        places = [(len(fault.instance_path) - depth, _is_other_kind(fault)) for fault in branch]
        is_other_type = any(
            len(fault.instance_path) == depth and fault.kind.name == "type" for fault in branch
        )
        return is_other_type, (1, True) in places, len(branch)

    branches = [branch for branch in error.kind.as_dict().get("context", ()) if branch]
    least = min(map(distance, branches), default=None)
    return [branch for branch in branches if distance(branch) == least]


def _is_other_kind(fault: Fault) -> bool:
    """A member that allows one value only tells a union's branches apart."""
    details = fault.kind.as_dict()
    return "expected_value" in details or len(details.get("options", ())) == 1


def _describe(error: Fault, *, within: int = 0) -> str:
    message = error.message
    if error.kind.name == "enum":
        choices = ", ".join(map(dumps, error.kind.as_dict()["options"]))
        message = f"{_shorten(dumps(error.instance))} is not one of {choices}"
    elif branches := _near_branches(error):
        depth = len(error.instance_path)
        ways = (_describe(branch[0], within=depth) for branch in branches[:MAX_BRANCHES])
        message = "it fits none of its forms (" + " | ".join(dict.fromkeys(ways)) + ")"
    place = ".".join(map(str, error.instance_path[within:]))
    return _shorten(f"{place}: {message}" if place else message)


def _shorten(text: str) -> str:
    """Keep both ends, since a message opens with the value and closes with the rule."""
    half = MAX_FAULT_CHARS // 2
    return text if len(text) <= MAX_FAULT_CHARS else f"{text[:half]} … {text[-half:]}"
