"""openapi-core as an independent judge of built requests. It reads local files and nothing else."""

import json
import re
import warnings
from functools import cache, reduce
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch
from urllib.parse import parse_qsl, quote, unquote, urlsplit

import yaml
from jsonschema_path import SchemaPath
from jsonschema_path.loaders import JsonschemaSafeLoader
from openapi_core import V30RequestValidator, V31RequestValidator, V32RequestValidator
from openapi_core.datatypes import RequestParameters
from openapi_core.deserializing.styles import style_deserializers
from openapi_core.exceptions import OpenAPIError
from openapi_core.templating.datatypes import TemplateResult
from openapi_core.templating.paths.parsers import PathParser
from werkzeug.datastructures import Headers, ImmutableMultiDict

_VALIDATORS = {"3.0": V30RequestValidator, "3.1": V31RequestValidator, "3.2": V32RequestValidator}
_JSON_TYPES = dict.fromkeys(("*/*", "application/json-patch+json"), lambda text, **_: json.loads(text))


class _LocalFiles(dict):
    """Claims every scheme, since the library fetches any that no handler claims."""

    def __contains__(self, scheme):
        return True

    def __bool__(self):
        return True

    def __missing__(self, scheme):
        if scheme != "file":
            raise LookupError(f"{scheme} references are not fetched")
        return self.setdefault(scheme, cache(lambda uri: _read(Path(unquote(urlsplit(uri).path)))))


def _read(path):
    if path.suffix == ".json":
        return json.loads(path.read_bytes())
    return json.loads(json.dumps(yaml.load(path.read_bytes(), JsonschemaSafeLoader), default=str))


def _bracketed(explode, name, schema_type, location):
    """Reads `items[0][price]` as Stripe does. The library's own reader knows one level, and no arrays."""
    found = {}
    for key, value in location.items():
        *steps, last = re.findall(r"[^\[\]]+", key)
        reduce(lambda node, step: node.setdefault(step, {}), steps, found)[last] = value
    return _with_lists(found[name])


def _with_lists(value):
    if not isinstance(value, dict):
        return value
    items = {key: _with_lists(item) for key, item in value.items()}
    return list(items.values()) if list(items) == list(map(str, range(len(items)))) else items


class Judge:
    """For OpenAPI 3. Credentials are added after a request is built, so it does not ask for them."""

    def __init__(self, path):
        self._document, self._uri, self._files = _read(path), path.as_uri(), _LocalFiles()
        self._start()

    def errors(self, operation, request):
        errors = self._errors(operation, request)
        if all(isinstance(error, OpenAPIError) for error in errors):
            return errors
        self._start()  # one file that its resolver trips over spoils every later look-up
        return self._errors(operation, request)

    def _start(self):
        self._spec = SchemaPath.from_dict(self._document, base_uri=self._uri, handlers=self._files)
        kind = _VALIDATORS[self._document["openapi"][:3]]
        self._validator = kind(self._spec, extra_media_type_deserializers=_JSON_TYPES)
        self._validator._get_security = lambda *_: {}

    def _errors(self, operation, request):
        url, headers = urlsplit(request.url), Headers(request.headers)
        self._validator._find_path = lambda _: self._route(operation, url.path)
        cookies = filter(None, headers.get("Cookie", "").split("; "))
        parameters = RequestParameters(
            query=ImmutableMultiDict(parse_qsl(url.query, keep_blank_values=True)),
            header=headers,
            cookie=ImmutableMultiDict([unquote(text).partition("=")[::2] for text in cookies]),
        )
        asked = SimpleNamespace(
            parameters=parameters, body=request.body, content_type=headers.get("Content-Type", "")
        )
        try:
            with (
                patch.dict(style_deserializers, deepObject=_bracketed),
                warnings.catch_warnings(action="ignore"),
            ):
                return list(self._validator.iter_errors(asked))
        except Exception as error:
            return [error]

    def _route(self, operation, path):
        """The library's own search tries every path of the spec, which would take minutes."""
        item, method = self._spec / "paths" / operation.path, operation.method.lower()
        declared = item / method if method in item else item / "additionalOperations" / operation.method
        template = quote(re.split("[#?]", operation.path)[0], "/{}:@!$&'()*+,;=")
        values = {
            key: unquote(text)
            for name, text in PathParser(template).parse(path).named.items()
            # It looks label and matrix values up under their RFC 6570 expressions.
            for key in (name, f".{name}", f".{name}*", f";{name}", f";{name}*")
        }
        return item, declared, None, TemplateResult(operation.path, values), None
