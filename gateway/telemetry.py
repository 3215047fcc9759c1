"""OpenTelemetry spans that follow the GenAI conventions. They never hold arguments, results or messages."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any


class Span:
    """Records nothing. It stands in while no tracer provider is set."""

    def __enter__(self) -> "Span":
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def note(self, attributes: dict[str, Any], error: str | None = None) -> None:
        pass

    def current(self) -> AbstractContextManager[object]:
        """Makes this the parent of the spans that start inside. Never yield from a generator within it."""
        return self


class _Recording(Span):
    def __init__(self, trace: Any, span: Any) -> None:
        self._trace = trace
        self._span = span

    def __exit__(self, kind: Any = None, *_: object) -> None:
        if kind:
            self.note({}, kind.__name__)  # the message could hold a secret
        self._span.end()

    def note(self, attributes: dict[str, Any], error: str | None = None) -> None:
        self._span.set_attributes({key: value for key, value in attributes.items() if value is not None})
        if error:
            self._span.set_attribute("error.type", error)
            self._span.set_status(self._trace.StatusCode.ERROR)

    @contextmanager
    def current(self) -> Iterator[None]:
        with self._trace.use_span(self._span, record_exception=False, set_status_on_exception=False):
            yield


_SILENT = Span()


def is_on() -> bool:
    # Whoever sets a provider has imported the API, so nobody else pays for the import.
    trace = sys.modules.get("opentelemetry.trace")
    return trace is not None and not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)


def span(operation: str, subject: str) -> Span:
    if not is_on():
        return _SILENT
    trace = sys.modules["opentelemetry.trace"]
    kind = trace.SpanKind.CLIENT if operation == "chat" else trace.SpanKind.INTERNAL
    attributes = {"gen_ai.operation.name": operation}
    return _Recording(
        trace,
        trace.get_tracer("gateway").start_span(f"{operation} {subject}", kind=kind, attributes=attributes),
    )
