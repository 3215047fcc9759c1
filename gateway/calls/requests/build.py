"""Builds the request for one tool."""

import re
from collections.abc import Sequence
from functools import cached_property
from urllib.parse import quote, unquote

from gateway.calls.arguments.check import invalid
from gateway.calls.requests import bodies, styles
from gateway.calls.requests.request import HEADER_NAME, HEADER_VALUE, Request
from gateway.calls.requests.routes import Routes
from gateway.jsontext import Json, JsonObject
from gateway.spec import media, paths
from gateway.spec.model import Parameter, Schema
from gateway.tools.endpoint import EndpointTool

_LITERAL = "/%:@!$&'()*+,;="
_STEP = re.compile(r"[/\\]")


class _Parts:
    def __init__(self) -> None:
        self.path: dict[str, str] = {}
        self.query: list[styles.Pair] = []
        self.querystring = ""
        self.headers: list[styles.Pair] = []
        self.cookies: list[styles.Pair] = []


class Builder:
    def __init__(self, tool: EndpointTool) -> None:
        self._tool, self._operation = tool, tool.operation
        path, query = paths.split_key(tool.operation.path)
        # Odd entries are variables, and even ones the text between them.
        self._path = [
            text if i % 2 else quote(text, _LITERAL) for i, text in enumerate(paths.VARIABLE.split(path))
        ]
        self._query = query
        self._names = {
            entry.wire_name: name for name, entry in tool.layout.arguments.items() if entry.place == "path"
        }

    def build(self, arguments: JsonObject, faults: list[str], folders: Sequence[str] | None) -> Request:
        """`faults` are those found so far. They are raised together with any that show only now."""
        parts = _Parts()
        for name, argument in self._tool.layout.arguments.items():
            if name in arguments and argument.parameter:
                try:
                    self._place(argument.parameter, arguments[name], parts)
                except ValueError as error:
                    faults.append(f"{name}: {error}.")
        body = None
        if not faults:
            try:
                body = self._body(arguments, parts, folders)
                path = self._filled_path(parts)
            except ValueError as error:
                faults.append(f"{error}.")
        if faults:
            raise invalid(self._tool, faults)
        if parts.cookies:
            parts.headers.append(("Cookie", "; ".join(map("=".join, parts.cookies))))
        base, _, base_query = self._tool.api.base_url(self._operation).partition("?")
        query = "&".join(
            filter(
                None,
                (base_query, self._fixed_query(parts), styles.query_text(parts.query), parts.querystring),
            )
        )
        url = base.rstrip("/") + path + (f"?{query}" if query else "")
        return Request(self._operation.method, url, (("Accept", self._accept), *parts.headers), body)

    def _place(self, parameter: Parameter, value: Json, parts: _Parts) -> None:
        name, location, style = parameter.name, parameter.location, parameter.style
        if parameter.content:
            value = bodies.as_text(value, parameter.content, self._operation.schemas).decode()
        elif value is None:
            raise ValueError("is required, and a parameter cannot be null")
        if location == "path":
            parts.path[name] = self._path_text(parameter, value)
        elif location == "header":
            parts.headers.append(
                (
                    _checked(name, HEADER_NAME),
                    _checked(styles.joined(name, value, style, str), HEADER_VALUE).strip(),
                )
            )
        elif location == "querystring":
            is_form = parameter.content and parameter.content.kind == "form"
            parts.querystring = (
                quote(value, _LITERAL + "?") if is_form else styles.escaped(styles.spelt(value))
            )
            self._refuse_reserved([pair.partition("=")[0] for pair in parts.querystring.split("&")], "query")
        else:
            found = styles.pairs(name, value, style, _cookie_text if style.name == "cookie" else None)
            if not found and (parameter.required or self._operation.method == "DELETE"):
                raise ValueError("is empty, so the request would go out without it")
            if isinstance(value, dict):
                self._refuse_reserved([key for key, _ in found], location)
            (parts.query if location == "query" else parts.cookies).extend(found)

    def _refuse_reserved(self, keys: list[str], location: str) -> None:
        """A free-form object spreads into names of the caller's choosing."""
        supplied = self._tool.api.supplied(self._operation)
        for key in map(unquote, keys):
            if key == "_method" or key in self._tool.bound or (location, key) in supplied:
                raise ValueError(f"may not set {key}")

    def _path_text(self, parameter: Parameter, value: Json) -> str:
        if value in ("", [], {}) and not self._tool.allows_empty_path:
            raise ValueError("is empty, which would address the collection instead of one item")
        text = styles.joined(parameter.name, value, parameter.style, styles.escaped)
        plain = unquote(text)
        if value in (".", "..") or {".", ".."} & set(_STEP.split(plain)) or (plain and not plain.strip("/")):
            raise ValueError("may not be or contain a . or .. step, which would lead to another endpoint")
        return text

    def _filled_path(self, parts: _Parts) -> str:
        pieces = self._path.copy()
        for index in range(1, len(pieces), 2):
            expression = pieces[index]
            name = expression if expression in parts.path else paths.variable_name(expression)
            parameter = self._tool.layout.arguments[self._names[name]].parameter
            spans = paths.spans_segments(expression) or (parameter and parameter.style.allow_reserved)
            pieces[index] = parts.path[name].replace("%2F", "/") if spans else parts.path[name]
        path = "".join(pieces)
        if parts.path and (captor := self._routes.captor(path)):
            names = ", ".join(self._names.values())
            raise ValueError(f"{names}: the path would be that of another operation, {captor.place}")
        return path

    def _fixed_query(self, parts: _Parts) -> str:
        """The query in the path's key. A pair that a declared parameter repeats is left to the parameter."""
        if not self._query:
            return ""
        given = {unquote(key) for key, _ in parts.query}
        filled = paths.VARIABLE.sub(lambda found: parts.path.get(found[1], found[0]), self._query)
        kept = [pair for pair in filled.split("&") if "{" not in pair and pair.partition("=")[0] not in given]
        return quote("&".join(kept), _LITERAL + "?")

    def _body(self, arguments: JsonObject, parts: _Parts, folders: Sequence[str] | None) -> bytes | None:
        content, layout = self._operation.body, self._tool.layout.arguments
        if content is None:
            return None
        if self._tool.has_whole_body:
            if "body" not in arguments:
                return None
            value = arguments["body"]
        else:
            value = {
                layout[name].wire_name: item
                for name, item in arguments.items()
                if layout[name].place == "field"
            }
            if not value and not content.required:
                return None
        try:
            body, media_type = bodies.encoded(
                value, content, self._body_schema, self._operation.schemas, folders
            )
            parts.headers.append(("Content-Type", _checked(media_type, HEADER_VALUE)))
        except ValueError as error:
            raise ValueError(f"body: {error}") from None
        return body

    @cached_property
    def _body_schema(self) -> Schema:
        layout = self._tool.layout.arguments
        if self._tool.has_whole_body:
            return layout["body"].schema
        return {
            "properties": {
                entry.wire_name: entry.schema for entry in layout.values() if entry.place == "field"
            }
        }

    @cached_property
    def _routes(self) -> Routes:
        return Routes(self._operation, self._tool.api.spec.operations)

    @cached_property
    def _accept(self) -> str:
        """JSON where the operation has it. Anything else is still welcome, since errors come in any type."""
        offered = [
            name
            for name in self._operation.response_types
            if "*" not in name and HEADER_VALUE.fullmatch(name)
        ]
        best = min(offered, key=media.preference, default="application/json")
        return f"{best}, */*;q=0.8"


def _checked(text: str, allowed: re.Pattern[str]) -> str:
    if not allowed.fullmatch(text):
        raise ValueError("a header can hold only printable ASCII, on one line")
    return text


def _cookie_text(text: str) -> str:
    if ";" in text:
        raise ValueError("a cookie cannot hold a semicolon")
    return _checked(text, HEADER_VALUE)
