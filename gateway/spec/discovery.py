"""Finds the spec behind a URL, which may be the spec's own or just the backend's."""

import html
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from urllib.parse import urldefrag, urljoin, urlsplit

from gateway.errors import SpecError
from gateway.jsontext import Json
from gateway.parsing import parse
from gateway.spec.document import Document, Page, checked, is_spec
from gateway.urls import bare, origin, same_origin

MAX_ADDRESSES = 48
_USUAL_PATHS = [
    ".well-known/api-catalog",
    "openapi.json",
    "openapi.yaml",
    "swagger.json",
    "v3/api-docs",
    "swagger.v1.json",
    "swagger/v1/swagger.json",
    "openapi/v1.json",
    "api-json",
    "api/openapi.json",
    "api/schema/",
    "__api__",
    "api/spec.yaml",
    "openapi",
    "openapi.yml",
    "swagger.yaml",
    "v2/api-docs",
    "api-docs",
    "q/openapi",
    "swagger/doc.json",
    "api/swagger.json",
    "api/v1/openapi.json",
    "public/openapi3.json",
    "docs",
    "swagger-ui/index.html",
    "swagger",
    "redoc",
    "scalar",
    "api/docs",
]
_LINK_HEADER = re.compile(r"<([^>]*)>([^<]*)")
_QUOTED = r"""["']([^"'\s<>]{1,500})["']"""
# How Swagger UI, Redoc, Scalar, RapiDoc and Stoplight are told where the spec is.
_VIEWER_SETTING = re.compile(
    r"""(?:\b(?:url|configUrl|spec-?url|data-source|apiDescriptionUrl)["']?\s*[:=]\s*|Redoc\.init\(\s*)"""
    + _QUOTED,
    re.IGNORECASE,
)
_TAG = re.compile(r"<(?:a|link|script)\s[^<>]{1,1000}>", re.IGNORECASE)
_TAG_ADDRESS = re.compile(r"(?:href|src)\s*=\s*" + _QUOTED)
_PROMISING = re.compile(r"service-desc|api-catalog|swagger|openapi|api-docs|redoc", re.IGNORECASE)
_ASSET = re.compile(r"\.(css|png|svg|ico)$|(bundle|preset|standalone|swagger-ui|min)\.js$")
_MAX_PAGE_BYTES = 2**20


def find_spec(url: str, get: Callable[[str], Page]) -> Document:
    first = get(url)
    if urlsplit(url).path.lower().endswith((".json", ".yaml", ".yml")):
        return checked(first.content(), first.url)
    if document := _as_spec(first):
        return document
    if not same_origin(url, first.url):  # moved to HTTPS
        url = first.url
    pages = {url: first}
    roots = dict.fromkeys(bare(address).rstrip("/") + "/" for address in (url, first.url, origin(url)))
    pending = [*_leads(first), *(root + path for path in _USUAL_PATHS for root in roots)]
    if len(roots) > 1:  # the first few under every root, then the rest root by root
        pending = [*pending[:24], *(root + path for root in reversed(roots) for path in _USUAL_PATHS)]
    while pending and len(pages) < MAX_ADDRESSES:
        address = urldefrag(pending.pop(0)).url
        if address in pages or not same_origin(address, url):
            continue
        pages[address] = page = get(address)
        if document := _as_spec(page):
            document = _mounted_copy(document, get) or document
            document.discovered = True
            return document
        pending[:0] = _leads(page)
    raise SpecError(_failure(url, pages))


def _parsed(page: Page) -> Json:
    if page.status == 200:
        with suppress(SpecError):
            return parse(page.body, page.url)
    return None


def _as_spec(page: Page) -> Document | None:
    value = _parsed(page)
    return Document(value, page.url, page.body) if is_spec(value) else None


def _mounted_copy(document: Document, get: Callable[[str], Page]) -> Document | None:
    """An app mounted under /api may also publish its spec at the root, where it lacks that prefix."""
    path = urlsplit(document.location).path
    if "swagger" in document.value or document.value.get("servers") or path.count("/") > 1:
        return None
    other = _as_spec(get(f"{origin(document.location)}/api{path}"))
    same_api = other and [*other.value.get("paths", ())] == [*document.value.get("paths", ())]
    return other if other and same_api and other.value.get("servers") else None


def _leads(page: Page) -> list[str]:
    """The addresses that a page suggests, best first."""
    links = _LINK_HEADER.findall(page.headers.get("link", ""))
    found = [address for address, rest in links if "service-desc" in rest or "api-catalog" in rest]
    if page.status == 200 and len(page.body) <= _MAX_PAGE_BYTES:
        found += _service_links(_parsed(page), False)
        source = html.unescape(page.body.decode(errors="replace")).replace("\\/", "/")
        if not source.lstrip().startswith(("{", "[")) or "swagger-config" in page.url:
            found += _VIEWER_SETTING.findall(source)[:4]
        tags = filter(_PROMISING.search, _TAG.findall(source))
        found += [
            address for tag in tags for address in _TAG_ADDRESS.findall(tag) if not _ASSET.search(address)
        ]
    leads = []
    for address in found[:12]:
        with suppress(ValueError):
            leads.append(urljoin(page.url, address))
    return leads


def _service_links(value: Json, wanted: bool, depth: int = 0) -> Iterator[str]:
    """From a list of links with `rel`, from HAL, and from an RFC 9727 catalogue."""
    if depth > 6:
        return
    if isinstance(value, list):
        for item in value:
            yield from _service_links(item, wanted, depth + 1)
    elif isinstance(value, dict):
        if isinstance(value.get("href"), str) and (wanted or "service-desc" in str(value.get("rel"))):
            yield value["href"]
        for key, item in value.items():
            yield from _service_links(item, key in ("service-desc", "item"), depth + 1)


def _failure(url: str, pages: dict[str, Page]) -> str:
    tried = ", ".join(urlsplit(address).path or "/" for address in pages)
    obstacle = next((page.obstacle for page in pages.values() if page.obstacle), None)
    try:
        checked(pages[url].content(), url)
    except SpecError as error:
        itself = str(error)
    fix = obstacle or "Give the spec's own URL, or a file."
    return f"No spec was found at {bare(url)}. {fix}\nThe address itself: {itself}\nTried: {tried}"
