"""Keeps a path value from steering a request to another endpoint.

Escaping is not enough. Many servers decode `%2F` before they route, and `all` for `/items/{id}` needs
no special character to reach `/items/all`.
"""

from urllib.parse import unquote

from gateway.spec.model import Operation
from gateway.spec.paths import split_key


class Routes:
    """The other endpoints that one operation's path values could reach."""

    def __init__(self, operation: Operation, everything: list[Operation]) -> None:
        own = _segments(operation)
        prefix = operation.path.partition("{")[0]
        self._rivals: dict[int, list[tuple[list[str], Operation]]] = {}
        for other in everything:
            if other.method == operation.method and other.path.startswith(prefix):
                theirs = _segments(other)
                lead = _specificity(theirs) - _specificity(own)
                if lead > 0 or (lead == 0 and len(theirs) > len(own)):
                    self._rivals.setdefault(len(theirs), []).append((theirs, other))

    def captor(self, path: str) -> Operation | None:
        if not self._rivals:
            return None
        segments = unquote(path).rstrip("/").split("/")
        for template, other in self._rivals.get(len(segments), ()):
            if all(map(_fits, segments, template)):
                return other
        return None


def _segments(operation: Operation) -> list[str]:
    return split_key(operation.path)[0].rstrip("/").split("/")


def _verb(pattern: str) -> str:
    """The `:cancel` of `{name}:cancel`."""
    suffix = pattern.rpartition("}")[2]
    return suffix if suffix.startswith(":") else ""


def _specificity(template: list[str]) -> int:
    return sum("{" not in pattern or bool(_verb(pattern)) for pattern in template)


def _fits(segment: str, pattern: str) -> bool:
    return segment.endswith(_verb(pattern)) if "{" in pattern else segment == pattern
