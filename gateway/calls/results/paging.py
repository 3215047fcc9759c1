"""Recognises a page of a list, and how to ask for the next one."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import islice
from urllib.parse import parse_qs, urljoin, urlsplit

import msgspec

from gateway.jsontext import Json, JsonObject


def _names(text: str) -> dict[str, None]:
    """A set in order of preference. Names are compared in lower case, without punctuation."""
    return dict.fromkeys(text.split())


_ROWS = _names("data items results features value values records entries rows hits edges nodes content list")
_NOT_ROWS = _names("links errors warnings included includes schemas facets aggregations columns bbox sort")
_IDENTITY = _names("id uuid name title slug sha")
_WRAPPERS = _names("data result results response embedded hits d payload")
_METADATA = _names(
    "meta metadata responsemetadata pagination paging pageinfo page pages links cursor cursors info"
)
_NEXT = _names("next nextpage")
_LINKS = _names(
    "next nexthref nexturl nexturi nextlink odatanextlink nextpage nextpageurl nextpageuri nextpagelink"
    " nextrecordsurl"
)
_NEXT_CURSORS = _names(
    "nextcursor nextpagetoken nexttoken nextmarker nextpagecursor nextcontinuationtoken continuationtoken"
    " continuation continue endcursor nextafter nextstartingafter nextpageoffset nextoffset nextpage next"
)
_MAYBE_CURSORS = _names("after aftercursor cursor marker bookmark scrollid pagetoken lastevaluatedkey offset")
_CURSOR_INPUTS = _names(
    "cursor pagetoken nextpagetoken nexttoken startcursor pagecursor paginationtoken continuationtoken"
    " continue marker after pageafter startingafter exclusivestartkey skiptoken"
)
_AFTER_ID_INPUTS = _names("startingafter afterid after startafter")
_MORE = _names("hasmore hasnextpage hasnext more moreresults hasmoreresults istruncated moreitemsremaining")
_LAST = _names("islast islastpage lastpage last done endofstream")
_PAGE = _names("page pagenumber pagenum pageno pageindex currentpage")
_OFFSET = _names("offset pageoffset skip startat startindex start from")
_SIZE = _names("perpage pagesize limit pagelimit size maxresults pagelen hitsperpage top count")
_TOTALS = _names(
    "totalcount totalitems totalresults totalelements totalrecords totalentries totalsize totalhits"
    " numbermatched odatacount nbhits numfound total"
)
_PAGE_COUNTS = _names("totalpages pagecount nbpages pages lastpage")
_SIGNS = (_LINKS | _NEXT_CURSORS | _MORE | _TOTALS | _PAGE_COUNTS).keys() | {"pagination", "paging"}
_SURE_SIGNS = _SIGNS - {"next", "nexturl", "total", "totalsize", "totalitems", "pages", "pagecount"}
_PAGING_HEADER = re.compile(
    r"(?:x-(?:ms-|wp-|pagination-)?)?(next.*|total.*|continuation.*|has-?more|cursor|page|per-?page|page-?count)"
)
_LINK_HEADER = re.compile(r'<([^<>]*)>[^<]*?;\s*rel\s*=\s*(?:"([^"<]*)"|(\w+))', re.IGNORECASE)
_URL = re.compile(r"https?://|[\w./-]*\?|/(?![A-Za-z0-9+/]{20,}=*$)")  # a base64 cursor may start with /
_MAX_KEYS = 40  # a wrapper has few


class NextPage(msgspec.Struct, frozen=True):
    """With neither arguments nor a URL, there is more, but the tool has no way to ask for it."""

    arguments: JsonObject | None = None
    """Only those to change."""
    url: str | None = None
    """Absolute, and of any origin."""
    certain: bool = True


def page_items(data: Json, *, is_page: bool = False) -> list[Json] | None:
    """The rows of a list response. `is_page` is for a known page, whatever it looks like."""
    return _find_rows(data, is_page=is_page)[0]


def page_total(headers: Mapping[str, str], data: Json) -> int | None:
    """How many rows there are on all pages together, if the response says."""
    rows, wrappers = _find_rows(data)
    return _total(_facts(headers, wrappers), rows or [])


def next_page(
    *, url: str, headers: Mapping[str, str], data: Json, arguments: JsonObject, inputs: Mapping[str, str]
) -> NextPage | None:
    """How to go on after this response. `inputs` maps the tool's wire names to its argument names.

    A page number that is neither in `arguments` nor in the response is taken to be 1.
    """
    rows, wrappers = _find_rows(data)
    if rows is None and "link" not in headers:
        return None
    facts = _facts(headers, wrappers)
    more = _says_more(facts)
    if more is False:
        return None
    takes = {_plain(wire): name for wire, name in inputs.items()}
    for key in _LINKS:
        link = facts.get(key)
        if link and isinstance(link, str) and (key == "nextlink" or _URL.match(link)):
            return _follow(link, url, arguments, inputs)
    if rows is None:
        return None
    for key in _NEXT_CURSORS | _MAYBE_CURSORS:
        cursor = facts.get(key)
        if not cursor or cursor is True or (key == "offset" and _integer(cursor) is not None):
            continue
        name = _cursor_input(key, cursor, takes)
        if name is None and (key in _MAYBE_CURSORS or _first(takes, _PAGE | _OFFSET)):
            continue
        if name is None:
            return NextPage()
        if _plain(name) in _PAGE | _OFFSET and _integer(cursor) is not None:
            cursor = int(cursor)
        certain = bool(more) or key in _NEXT_CURSORS
        return None if cursor == arguments.get(name) else NextPage({name: cursor}, certain=certain)
    ended = any(key in facts and not facts[key] for key in _LINKS | _NEXT_CURSORS)
    if not rows or (ended and not more):
        return None
    return _count_on(facts, rows, arguments, takes, bool(more))


@lru_cache(4096)
def _plain(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def _first(values: Mapping[str, Json], names: Iterable[str]) -> Json:
    return next((values[name] for name in names if name in values), None)


def _integer(value: Json) -> int | None:
    if isinstance(value, str) and value.isdecimal() and len(value) < 19:
        return int(value)
    return value if type(value) is int and value >= 0 else None


def _number(values: Mapping[str, Json], names: Iterable[str]) -> int | None:
    return next((n for name in names if (n := _integer(values.get(name))) is not None), None)


def _find_rows(
    data: Json, depth: int = 3, *, is_page: bool = False
) -> tuple[list[Json] | None, list[JsonObject]]:
    """The rows, and the objects around them."""
    if isinstance(data, list):
        return data, []
    if not isinstance(data, dict) or len(data) > _MAX_KEYS:
        return None, []
    fields = {_plain(key[:64]): value for key, value in data.items()}
    if not (is_page or _IDENTITY.keys().isdisjoint(fields) or _is_surely_a_page(fields)):
        return None, []  # one thing, which may well hold a list
    lists = {key: value for key, value in fields.items() if isinstance(value, list) and key not in _NOT_ROWS}
    if (rows := _first(lists, _ROWS)) is not None:
        return rows, [data]
    objects = {k: v for k, v in fields.items() if isinstance(v, dict) and k not in _METADATA}
    for key, inner in objects.items():
        if depth and (key in _WRAPPERS or (len(objects) == 1 and not lists and len(fields) <= 4)):
            rows, wrappers = _find_rows(inner, depth - 1, is_page=is_page)
            if rows is not None:
                return rows, [*wrappers, data]
    paged = not (_SIGNS.isdisjoint(fields) and _METADATA.keys().isdisjoint(fields))
    if lists and (paged or (len(lists) == 1 and len(fields) <= 4)):
        return max(lists.values(), key=_likeness_to_rows), [data]
    # Some APIs leave out an empty list, even on a page that is not the last.
    return ([], [data]) if "nextpagetoken" in fields else (None, [])


def _is_surely_a_page(fields: JsonObject) -> bool:
    """An order has `items` and a `total` too, and an article may name the `next` one."""
    if not _SURE_SIGNS.isdisjoint(fields):
        return True
    if not any(isinstance(fields[key], list) for key in _ROWS.keys() & fields):
        return False
    facts = _facts({}, [fields])
    has_place = _number(facts, _PAGE | _OFFSET) is not None
    has_end = _number(facts, _TOTALS | _PAGE_COUNTS) is not None
    return (has_place and has_end) or any("?" in str(facts[key]) for key in _LINKS.keys() & facts)


def _likeness_to_rows(items: list[Json]) -> tuple[bool, int]:
    holds_objects = bool(items) and isinstance(items[0], dict)
    return holds_objects, len(items)


def _facts(headers: Mapping[str, str], wrappers: list[JsonObject]) -> JsonObject:
    """What the response says around its rows, under plain names: `next_page.uri` is `nextpageuri`."""
    facts: JsonObject = {}

    def relations(links: Mapping[str, Json]) -> None:
        if "next" in links or "prev" in links or "previous" in links:
            facts.setdefault("nextlink", links.get("next"))

    def collect(fields: JsonObject, prefix: str, depth: int) -> None:
        for key, value in islice(fields.items(), _MAX_KEYS):
            key = _plain(key[:64])
            if isinstance(value, list):
                if key in ("links", "link"):
                    links = (link for link in value[:_MAX_KEYS] if isinstance(link, dict))
                    relations(
                        {str(_first(x, ("rel", "relation"))): _first(x, ("href", "url")) for x in links}
                    )
            elif not isinstance(value, dict) or key == "lastevaluatedkey":
                facts.setdefault(prefix + key, value)
            elif depth and (key in _METADATA or key in _NEXT):
                collect(value, key if key in _NEXT else "", depth - 1)

    found = _LINK_HEADER.findall(headers.get("link", ""))
    relations({rel: link for link, quoted, bare in found for rel in (quoted or bare).lower().split()})
    for name, text in headers.items():
        if match := _PAGING_HEADER.fullmatch(name):
            facts[_plain(match[1])] = {"true": True, "false": False, "null": None}.get(text, text)
    if "content-range" in headers and not headers["content-range"].startswith("bytes"):
        facts["totalcount"] = headers["content-range"].rpartition("/")[2]
    for wrapper in wrappers:
        collect(wrapper, "", 2)
    return facts


def _says_more(facts: JsonObject) -> bool | None:
    for key in _MORE | _LAST:
        if isinstance(facts.get(key), bool):
            return bool(facts[key]) == (key in _MORE)
    return None


def _total(facts: JsonObject, rows: list[Json]) -> int | None:
    total = _number(facts, _TOTALS)
    # `count` is as often the size of this page, but not beside `next` and `previous`.
    if total is None and "next" in facts and "previous" in facts:
        total = _number(facts, ("count",))
    return total if total is not None and total >= len(rows) else None


def _follow(link: str, url: str, arguments: JsonObject, inputs: Mapping[str, str]) -> NextPage | None:
    try:
        link = urljoin(url, link)
        here, there = urlsplit(url), urlsplit(link)
    except ValueError:
        return None
    if link == url or there.scheme not in ("http", "https"):
        return None
    sent = parse_qs(here.query)
    changed = {wire: values for wire, values in parse_qs(there.query).items() if values != sent.get(wire)}
    changes: JsonObject = {}
    for wire, values in changed.items():
        if wire in inputs:
            numeric = _plain(wire) in _PAGE | _OFFSET | _SIZE or type(arguments.get(inputs[wire])) is int
            number = _integer(values[0]) if numeric else None
            single = values[0] if number is None else number
            changes[inputs[wire]] = values if len(values) > 1 else single
    # Links add parameters of their own, and may name the same list by another path.
    moves = any(wire in inputs and _plain(wire) in _PAGE | _OFFSET | _CURSOR_INPUTS for wire in changed)
    same_list = here.path.rstrip("/").rpartition("/")[2] == there.path.rstrip("/").rpartition("/")[2]
    expressible = same_list and changes and (moves or len(changes) == len(changed))
    return NextPage(changes if expressible else None, link)


def _cursor_input(key: str, cursor: Json, takes: Mapping[str, str]) -> str | None:
    stem = key.removeprefix("next")
    names = [key, stem, stem.removeprefix("page")]
    if key not in _NEXT or _integer(cursor) is None:
        names += _CURSOR_INPUTS
    elif key == "nextpage":
        names += _PAGE
    name: str | None = _first(takes, names)
    return name


def _count_on(
    facts: JsonObject, rows: list[Json], arguments: JsonObject, takes: Mapping[str, str], more: bool
) -> NextPage | None:
    """The next page of a response that gives no link or cursor: by last id, offset or page number."""
    given = {plain: arguments[name] for plain, name in takes.items() if arguments.get(name) is not None}
    total = _total(facts, rows)
    last_id = facts.get("lastid") or (rows[-1].get("id") if isinstance(rows[-1], dict) else None)
    if more and last_id is not None and (name := _first(takes, _AFTER_ID_INPUTS)):
        if before := _first(takes, [key for key in ("endingbefore", "beforeid") if key in given]):
            return NextPage({before: rows[0].get("id")}) if isinstance(rows[0], dict) else NextPage()
        return NextPage({name: last_id})
    # `start` and `from` are as often dates, so they count only once they are seen to hold a number.
    offsets = [k for k in _OFFSET if k not in ("start", "from") or _number(facts | given, (k,)) is not None]
    page_name, offset_name = _first(takes, _PAGE), _first(takes, offsets)
    if offset_name and (not page_name or _first(given, offsets) is not None):
        offset = (_number(given, offsets) or _number(facts, offsets) or 0) + len(rows)
        base = int(_plain(offset_name) == "startindex" and "itemsperpage" in facts)  # SCIM counts from 1
        if not more and total is not None and offset - base >= total:
            return None
        return NextPage({offset_name: offset}, certain=more or total is not None)
    if page_name:
        return _next_number(page_name, facts, given, len(rows), total, more)
    return NextPage() if more else None


def _next_number(
    name: str, facts: JsonObject, given: JsonObject, count: int, total: int | None, more: bool
) -> NextPage | None:
    page = _number(given, _PAGE)
    if page is None:
        page = _number(facts, [*_PAGE, "number"])
    if page is None:
        page = 1
    before = page if page == 0 or "number" in facts else page - 1
    following = {name: page + 1}
    if more:
        return NextPage(following)
    if (pages := _number(facts, _PAGE_COUNTS)) is not None:
        return NextPage(following) if before + 1 < pages else None
    if total is None:
        return NextPage(following, certain=False)
    # The server may cap the size that was asked for, so a short page is the last only if the sum agrees.
    size = _number(facts, _SIZE) or _number(given, _SIZE) or 0
    if (before + 1) * count >= total or before * size + count == total:
        return None
    return NextPage(following, certain=before == 0 or count == size)
