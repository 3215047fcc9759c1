"""The options that commands share, and the gateway that they describe."""

import gc
from collections.abc import Awaitable, Callable
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from typer import Argument, Option

from gateway.cli.output import tell, warn
from gateway.errors import UsageError

if TYPE_CHECKING:
    from gateway.calls.gateway import Gateway

T = TypeVar("T")
DEFAULT_SOURCE = "config.yaml"


class ToolsMode(StrEnum):
    auto = "auto"
    all = "all"
    search = "search"


Source = Annotated[
    str, Argument(metavar="SOURCE", help="A spec file, a spec URL, a backend's URL or a configuration file.")
]
BaseUrl = Annotated[
    str | None,
    Option("--base-url", metavar="URL", help="Where the API is. Replaces the spec's server, path and all."),
]
Headers = Annotated[
    list[str] | None,
    Option("--header", "-H", metavar="'NAME: VALUE'", help="Send this header with every call."),
]
Include = Annotated[
    list[str] | None,
    Option("--include", metavar="PATTERN", help="Only these tools: 'list*', 'tag:NAME' or 'GET /path/*'."),
]
Exclude = Annotated[list[str] | None, Option("--exclude", metavar="PATTERN", help="Not these tools.")]
ReadOnly = Annotated[bool, Option("--read-only", help="Only the tools that read.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Approve writes without asking.")]
ModelName = Annotated[
    str | None,
    Option("--model", "-m", metavar="[PROVIDER:]NAME", help="Such as openai, ollama:qwen3 or local."),
]
ModelUrl = Annotated[str | None, Option("--model-url", metavar="URL", help="Any Chat Completions server.")]
Tools = Annotated[
    ToolsMode | None,
    Option("--tools", help="Offer all tools, or the best matches and a search. auto decides by size."),
]
Verbose = Annotated[bool, Option("--verbose", "-v", help="Say more, on stderr.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]


def load(
    source: str,
    base_url: str | None = None,
    headers: list[str] | None = None,
    include: list[str] | None = None,
    exclude: list[str] | None = None,
    read_only: bool = False,
    verbose: bool = False,
    **options: Any,
) -> "Gateway":
    """The gateway with its spec loaded. What the person should know about that is told on stderr."""
    from gateway.calls.gateway import Gateway
    from gateway.config.sources import ignored_config_warning

    gateway = Gateway(
        source,
        base_url=base_url,
        headers=dict(map(_header, headers or ())),
        include=include or (),
        exclude=exclude or (),
        read_only=read_only,
        **options,
    )
    if "auth" not in options and (warning := ignored_config_warning(source)):
        warn(warning)
    for api in gateway.catalog.apis:
        if api.spec.discovered or verbose:
            tell(f"Found {api.spec.title} ({len(api.spec.operations)} operations) at {api.spec.place}", "dim")
    gc.freeze()
    gc.enable()
    return gateway


def warn_of_unused_credentials(gateway: "Gateway") -> None:
    from gateway.calls.auth.advice import unused_credentials

    for api in gateway.catalog.apis:
        for finding in unused_credentials(api):
            warn(finding)


def run(gateway: "Gateway", work: Callable[[], Awaitable[T]]) -> T:
    """Runs async work, and closes the gateway after it."""
    import asyncio

    async def within() -> T:
        async with gateway:
            return await work()

    try:
        return asyncio.run(within())
    except asyncio.CancelledError:  # Ctrl-C at a question
        raise KeyboardInterrupt from None


def _header(text: str) -> tuple[str, str]:
    name, colon, value = text.partition(":")
    if not colon or not name.strip():
        raise UsageError("--header needs a name, a colon and a value, as in 'X-Tenant: acme'.")
    return name.strip(), value.strip()
