"""What `gateway check` finds."""

from collections import Counter
from collections.abc import Iterator, Sequence

from gateway.calls.arguments.ecma import compiled
from gateway.calls.auth.choice import choose, how_to_supply, unused_credentials
from gateway.config.settings import Unset
from gateway.errors import ConfigError
from gateway.jsontext import encode
from gateway.spec.model import Finding, Level, Schema
from gateway.spec.schemas import subschemas
from gateway.tools.api import Api
from gateway.tools.catalog import Catalog
from gateway.tools.effects import names_no_item
from gateway.tools.endpoint import EndpointTool
from gateway.tools.portable import MAX_SCHEMA_BYTES
from gateway.urls import bare

_BYTES_PER_TOKEN = 4
_HUGE_SCHEMA = MAX_SCHEMA_BYTES // 2


def examine(catalog: Catalog, *, validate: bool, most_names: int) -> tuple[list[str], list[Finding]]:
    """Lines that sum the tools up, and the findings. One that many tools share names `most_names` of them."""
    sizes = {name: len(encode(tool.definition())) for name, tool in catalog.tools.items()}
    summary: list[str] = []
    findings: list[Finding] = []
    for api in catalog.apis:
        tools = [
            tool for tool in catalog.tools.values() if isinstance(tool, EndpointTool) and tool.api is api
        ]
        try:
            address = bare(api.address)
        except ConfigError as error:
            address = "an unknown address"
            findings.append(Finding("servers", "No call can be made yet.", str(error)))
        summary.append(
            f"{api.spec.title} (OpenAPI {api.spec.version}) from {api.spec.place}, called at {address}"
        )
        for level, group, problem, fix in (*_credentials(api, tools), *_tools(api, tools, sizes)):
            if names := [tool.name for tool in group]:
                place = ", ".join(names[:most_names]) + f" and {len(names) - most_names} more" * (
                    len(names) > most_names
                )
                findings.append(Finding(place, problem, fix, level))
        findings += (*unused_credentials(api), *_unset(api), *_patterns(tools))
        if validate:
            from gateway.calls.contract import violations

            findings += violations(api.spec)
    effects = Counter(tool.effect for tool in catalog.tools.values())
    counts = ", ".join(f"{effects[effect]} {effect}" for effect in ("read", "write", "destructive"))
    summary.append(
        f"{len(sizes)} tools ({counts}), {len(catalog.hidden)} hidden. All together cost about {sum(sizes.values()) // _BYTES_PER_TOKEN:,} tokens."
    )
    return summary, [*catalog.findings, *findings]


_Group = tuple[Level, Sequence[EndpointTool], str, str]


def _credentials(api: Api, tools: list[EndpointTool]) -> Iterator[_Group]:
    lacking: dict[str, list[EndpointTool]] = {}
    given = {name.lower() for name in api.settings.headers}
    for tool in tools:
        alternatives = api.alternatives(tool.operation)
        by_header = any(
            api.schemes[n].wire_name.lower() in given
            for entry in alternatives
            for n in entry
            if n in api.schemes
        )
        if alternatives and {} not in alternatives and not by_header and not choose(api, tool.operation):
            lacking.setdefault(how_to_supply(api, tool.operation), []).append(tool)
    for fix, group in lacking.items():
        yield "warning", group, "No credential is set for this.", fix
    if not api.schemes and tools and not choose(api, tools[0].operation) and "authorization" not in given:
        yield (
            "note",
            tools,
            "The spec declares no security, and no credential is set.",
            f"If calls get 401: {how_to_supply(api, tools[0].operation)}",
        )


def _tools(api: Api, tools: list[EndpointTool], sizes: dict[str, int]) -> Iterator[_Group]:
    mute = [tool for tool in tools if not (tool.operation.summary or tool.operation.description)]
    yield (
        "warning",
        mute,
        "No description, so a model sees only the method and path.",
        "Add a summary, in the spec or an overlay.",
    )
    sweeping = [tool for tool in tools if tool.effect == "destructive" and names_no_item(tool.operation)]
    yield (
        "warning",
        sweeping,
        "This DELETE names no single item, and may remove everything.",
        "Exclude it unless it is needed.",
    )
    for key in api.settings.bind:
        free = [tool for tool in tools if not tool.takes(key)]
        yield (
            "warning",
            free,
            f"bind does not constrain this: it has no {key}.",
            "Exclude it if it can reach other people's data.",
        )
    huge = [tool for tool in tools if sizes[tool.name] > _HUGE_SCHEMA]
    yield (
        "note",
        huge,
        "The schema is huge, and may have been cut.",
        "Trim it with an overlay, if a model struggles.",
    )
    made_up = [
        tool
        for tool in tools
        if not tool.operation.operation_id or not tool.name.endswith(tool.operation.operation_id)
    ]
    yield (
        "note",
        made_up,
        "The name was made up or rewritten.",
        "Give it a unique operationId of up to 64 letters, digits, _ and -.",
    )
    tightened = [tool for tool in tools if tool.effect != "read" and tool.operation.method == "GET"]
    yield "note", tightened, "This GET is treated as a write.", "List it under `reads` if it changes nothing."


def _unset(api: Api) -> Iterator[Finding]:
    pending: list[object] = [api.settings]
    while pending:
        value = pending.pop()
        if isinstance(value, Unset):
            yield Finding("configuration", "A value is missing.", str(value))
        elif isinstance(value, dict):
            pending += value.values()
        else:
            pending += [getattr(value, name) for name in getattr(value, "__struct_fields__", ())]


def _patterns(tools: list[EndpointTool]) -> Iterator[Finding]:
    """Walks every schema, which also brings each broken reference to light."""
    seen: dict[object, Schema] = {}
    for tool in tools:
        pending = [tool.inputs]
        while pending:
            schema = pending.pop()
            if (key := schema.get("$ref") or id(schema)) not in seen:
                seen[key] = schema
                schema = tool.schemas.resolve(schema)
                if "pattern" in schema and compiled(schema["pattern"]) is None:
                    yield Finding(
                        tool.name,
                        f"The pattern {schema['pattern'][:80]} does not compile, and is not enforced.",
                        "Correct it.",
                    )
                pending += subschemas(schema)
