"""A value in each kind of media type. A value that does not fit raises `ValueError`."""

import hashlib
from collections.abc import Iterator, Sequence

from gateway import jsontext
from gateway.calls.requests import styles
from gateway.calls.requests.files import File, guessed_type, read_upload
from gateway.jsontext import Json
from gateway.spec.media import essence, is_json
from gateway.spec.model import Content, Encoding, Schema
from gateway.spec.schemas import Schemas
from gateway.tools.layout import is_file

_PLAIN = Encoding()
_IN_QUOTES = str.maketrans({'"': "%22", "\r": "%0D", "\n": "%0A", "\\": "%5C"})


def encoded(
    value: Json, content: Content, schema: Schema, schemas: Schemas, folders: Sequence[str] | None
) -> tuple[bytes, str]:
    """The bytes and their Content-Type. `schema` is the body's, as the tool presents it."""
    if content.kind == "binary":
        file = read_upload(value, folders)
        return file.content, file.media_type or content.media_type
    if content.kind == "multipart":
        return _multipart(list(_parts(value, content, schema, folders)), essence(content.media_type))
    return as_text(value, content, schemas), content.media_type


def as_text(value: Json, content: Content, schemas: Schemas) -> bytes:
    if content.kind == "json":
        return jsontext.encode(value)
    if isinstance(value, str):
        return value.encode()
    if content.kind == "form":
        return styles.query_text(
            [pair for field in _fields(value) for pair in _form_pairs(*field, content)]
        ).encode()
    if content.kind == "xml":
        from gateway.calls.requests.xml import xml_document

        return xml_document(value, content.schema, schemas)
    if isinstance(value, list) and essence(content.media_type).endswith(("ndjson", "jsonl", "json-seq")):
        mark = b"\x1e" if "json-seq" in content.media_type else b""
        return b"".join(mark + jsontext.encode(item) + b"\n" for item in value)
    return styles.spelt(value).encode()


def _fields(value: Json) -> list[tuple[str, Json]]:
    if not isinstance(value, dict):
        raise ValueError("a form must be an object")
    return [(name, item) for name, item in value.items() if item is not None]


def _form_pairs(name: str, value: Json, content: Content) -> list[styles.Pair]:
    encoding = content.encodings.get(name, _PLAIN)
    if encoding.style:
        # An empty value is how a form clears a list or a map.
        clears = encoding.style.name == "deepObject" or not encoding.style.explode
        return styles.pairs(name, value, encoding.style) or ([(styles.escaped(name), "")] if clears else [])
    return [(styles.escaped(name), styles.escaped(_field_text(item, encoding))) for item in _items(value)]


def _items(value: Json) -> list[Json]:
    return [item for item in value if item is not None] if isinstance(value, list) else [value]


def _field_text(value: Json, encoding: Encoding) -> str:
    already_json = isinstance(value, str) and value.lstrip().startswith(("{", "["))
    as_json = encoding.content_type and is_json(encoding.content_type) and not already_json
    return jsontext.compact(value) if as_json else styles.spelt(value)


def _parts(
    value: Json, content: Content, schema: Schema, folders: Sequence[str] | None
) -> Iterator[tuple[str, File]]:
    for name, field in _fields(value):
        encoding = content.encodings.get(name, _PLAIN)
        choices = [choice.strip() for choice in (encoding.content_type or "").split(",") if "*" not in choice]
        declared = choices[0] if choices and choices[0].isprintable() else None
        if _takes_file(schema, name):
            for file in (read_upload(item, folders) for item in _items(field)):
                guess = guessed_type(file)
                media_type = file.media_type or (guess if guess in choices else declared) or guess
                yield name, File(file.content, file.name or name, media_type or "application/octet-stream")
        elif encoding.style:
            yield from (
                (key, File(text.encode())) for key, text in styles.pairs(name, field, encoding.style, str)
            )
        else:
            for item in _items(field):
                media_type = declared or ("application/json" if isinstance(item, dict | list) else None)
                yield name, File(_field_text(item, encoding).encode(), None, media_type)


def _takes_file(schema: Schema, name: str) -> bool:
    def holds_file(field: Schema) -> bool:
        return is_file(field) or any(
            map(holds_file, filter(None, (field.get("items"), *field.get("anyOf", ()))))
        )

    variants = schema.get("anyOf", ())
    return holds_file(schema.get("properties", {}).get(name, {})) or any(
        _takes_file(v, name) for v in variants
    )


def _multipart(parts: list[tuple[str, File]], media_type: str) -> tuple[bytes, str]:
    """The boundary is a hash of the parts: none can contain it, and equal requests stay equal."""
    digest, blocks = hashlib.sha256(), []
    for name, part in parts:
        head = f'Content-Disposition: form-data; name="{name.translate(_IN_QUOTES)}"'
        head += f'; filename="{part.name.translate(_IN_QUOTES)}"' if part.name else ""
        head += f"\r\nContent-Type: {part.media_type}" if part.media_type else ""
        blocks.append(block := f"\r\n{head}\r\n\r\n".encode() + part.content + b"\r\n")
        digest.update(block)
    boundary = digest.hexdigest()[:32]
    return f"--{boundary}".encode().join([b"", *blocks, b"--\r\n"]), f"{media_type}; boundary={boundary}"
