"""jsonschema, with ECMA patterns, exact decimals and only the spec's own references."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

from jsonschema import Draft202012Validator, ValidationError, validators

from gateway.calls.arguments.ecma import matches
from gateway.errors import did_you_mean
from gateway.jsontext import Json, compact
from gateway.spec.merge import types_of
from gateway.spec.model import Schema
from gateway.spec.schemas import Schemas
from gateway.tools.prose import shortened

_Errors = Iterator[ValidationError]


class Validator:
    """Validates against any schema of one spec."""

    def __init__(self, schemas: Schemas) -> None:
        def reference(validator: Any, name: str, value: Json, schema: Schema) -> _Errors:
            yield from validator.descend(value, schemas.resolve({"$ref": name}))

        keywords = {
            "$ref": reference,
            "pattern": _pattern,
            "patternProperties": _pattern_properties,
            "additionalProperties": _additional_properties,
            "multipleOf": _multiple_of,
        }
        self.resolve = schemas.resolve
        self._root = validators.extend(Draft202012Validator, keywords)({})  # type: ignore[no-untyped-call]
        self._by_schema: dict[int, Any] = {}

    def accepts(self, schema: Schema, value: Json) -> bool:
        return next(self._errors(schema, value), None) is None

    def faults(self, schema: Schema, value: Json, place: str) -> list[str]:
        return [fault for error in self._errors(schema, value) for fault in _explained(error, place)]

    def _errors(self, schema: Schema, value: Json) -> _Errors:
        # Schemas live as long as their tools, and the validator holds its own, so the id stays unique.
        if (validator := self._by_schema.get(id(schema))) is None:
            validator = self._by_schema[id(schema)] = self._root.evolve(schema=schema)
        return validator.iter_errors(value)  # type: ignore[no-any-return]


def _pattern(validator: Any, pattern: str, value: Json, schema: Schema) -> _Errors:
    if isinstance(value, str) and not matches(pattern, value):
        yield ValidationError(f"does not match {pattern}")


def _pattern_properties(
    validator: Any, by_pattern: dict[str, Schema], value: Json, schema: Schema
) -> _Errors:
    for name, item in value.items() if isinstance(value, dict) else ():
        for pattern, inner in by_pattern.items():
            if matches(pattern, name):
                yield from validator.descend(item, inner, path=name)


def _additional_properties(validator: Any, others: Schema | bool, value: Json, schema: Schema) -> _Errors:
    known = schema.get("properties", {})
    for name, item in value.items() if isinstance(value, dict) else ():
        if name in known or any(matches(pattern, name) for pattern in schema.get("patternProperties", ())):
            continue
        if others is False:
            yield ValidationError(f"has no field {name[:80]!r}.{did_you_mean(name, known)}")
        else:
            yield from validator.descend(item, others, path=name)


def _multiple_of(validator: Any, step: float, value: Json, schema: Schema) -> _Errors:
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError(f"is not a multiple of {step}")


def _explained(error: ValidationError, root: str) -> Iterator[str]:
    place = root + "".join(
        f"[{step}]" if isinstance(step, int) else f".{step[:80]}" for step in error.absolute_path
    )
    keyword, wanted = error.validator, error.validator_value
    value: Json = error.instance
    if keyword == "anyOf" and (nearest := _nearest_branch(error)):
        yield from (fault for inner in nearest for fault in _explained(inner, root))
        return
    if keyword == "required" and isinstance(wanted, list):
        yield from (f"{place}.{name}: is required.".lstrip(".") for name in wanted if name not in value)
        return
    given = shortened(compact(value), 60)
    if keyword == "type":
        problem = f"must be {' or '.join(types_of({'type': wanted}))}, not {given}"
    elif keyword in ("enum", "const"):
        problem = f"must be {'one of ' * (keyword == 'enum')}{shortened(compact(wanted), 400)}, not {given}"
    elif keyword == "anyOf":
        kinds = [str(inner.validator_value) for inner in error.context or () if inner.validator == "type"]
        problem = f"must be {' or '.join(dict.fromkeys(kinds))}, not {given}"
    elif keyword in ("pattern", "multipleOf"):
        problem = f"{given} {error.message}"
    elif keyword in ("additionalProperties", "dependentRequired"):
        problem = error.message
    else:
        problem = f"{given} breaks {keyword}: {shortened(compact(wanted), 200)}"
    yield f"{place or 'the body'}: {problem}{'' if problem.endswith(('.', '?')) else '.'}"


def _nearest_branch(error: ValidationError) -> list[ValidationError]:
    """The faults of the variant that the value seems meant for, among those of the right type."""
    by_branch: dict[object, list[ValidationError]] = {}
    for inner in error.context or ():
        by_branch.setdefault(inner.relative_schema_path[0], []).append(inner)
    right_type = [
        errors
        for errors in by_branch.values()
        if not any(e.validator == "type" and not e.path for e in errors)
    ]
    return min(
        right_type,
        key=lambda errors: sum(10 if e.validator in ("enum", "const") else 1 for e in errors),
        default=[],
    )
