"""A JSON value as XML, following the schema's `xml` objects."""

import re
from xml.etree.ElementTree import Element, SubElement, tostring

from gateway.calls.requests.styles import spelt
from gateway.jsontext import Json
from gateway.spec.model import Schema
from gateway.spec.schemas import Schemas

_NAME = re.compile(r"[^\W\d][\w.-]*(:[^\W\d][\w.-]*)?")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def xml_document(value: Json, schema: Schema, schemas: Schemas) -> bytes:
    """Raises `ValueError` for what XML cannot hold."""
    holder = Element("holder")
    _add(holder, "body", value, schema | {"xml": schema.get("xml", {}) | {"wrapped": True}}, schemas)
    if not len(holder):
        raise ValueError("an XML body cannot be null")
    return tostring(holder[0], encoding="utf-8", xml_declaration=True)  # type: ignore[no-any-return]


def _add(parent: Element, name: str, value: Json, schema: Schema, schemas: Schemas) -> None:
    if value is None:
        return
    schema = schemas.resolve(schema)
    xml = schema.get("xml", {})
    node_type = xml.get("nodeType") or (
        "attribute" if xml.get("attribute") else "element" if xml.get("wrapped") else None
    )
    if isinstance(value, list):
        if node_type == "element":
            parent, name = _element(parent, name, xml), xml.get("name", name)
        for item in value:
            _add(parent, name, item, schema.get("items") or {}, schemas)
    elif isinstance(value, dict):
        element = parent if node_type == "none" else _element(parent, name, xml)
        fields = schema.get("properties", {})
        for key in (*(key for key in fields if key in value), *(key for key in value if key not in fields)):
            _add(element, key, value[key], fields.get(key, {}), schemas)
    elif _NOT_XML.search(text := spelt(value)):
        raise ValueError(f"{name} holds a control character, which XML cannot carry")
    elif node_type == "attribute":
        parent.set(_qualified(parent, name, xml), text)
    elif node_type in ("text", "cdata") and len(parent):
        parent[-1].tail = text
    elif node_type in ("text", "cdata"):
        parent.text = text
    else:
        _element(parent, name, xml).text = text


def _element(parent: Element, name: str, xml: Schema) -> Element:
    element = SubElement(parent, "")
    element.tag = _qualified(element, name, xml)
    return element


def _qualified(element: Element, name: str, xml: Schema) -> str:
    """The name with its prefix, whose namespace is declared on `element`."""
    prefix = f"{xml['prefix']}:" if xml.get("prefix") else ""
    if not _NAME.fullmatch(name := f"{prefix}{xml.get('name', name)}"):
        raise ValueError(f"{name!r} cannot be a name in XML")
    if xml.get("namespace"):
        element.set(f"xmlns:{prefix}".rstrip(":"), str(xml["namespace"]))
    return name
