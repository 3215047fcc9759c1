"""The commands that talk to a model: demo, chat and ask."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from gateway.cli.options import (
    DEFAULT_SOURCE,
    AsJson,
    BaseUrl,
    Exclude,
    Headers,
    Include,
    ModelName,
    ModelUrl,
    ReadOnly,
    Source,
    Tools,
    ToolsMode,
    Verbose,
    Yes,
    load,
    run,
    warn_of_unused_credentials,
)

if TYPE_CHECKING:
    from gateway.calls.gateway import Gateway

Continue = Annotated[bool, Option("--continue", "-c", help="Continue the last conversation with this API.")]
Resume = Annotated[str | None, Option("--resume", metavar="ID", help="Continue that conversation.")]
NoStore = Annotated[
    bool, Option("--no-store", help="Do not store the conversation. Calls are still audited.")
]


def demo(
    question: Annotated[str | None, Argument(metavar="[QUESTION]", help="Answer this and leave.")] = None,
    model: ModelName = None,
    model_url: ModelUrl = None,
    tools: Tools = None,
    yes: Yes = False,
    as_json: AsJson = False,
    include: Include = None,
    exclude: Exclude = None,
    read_only: ReadOnly = False,
    verbose: Verbose = False,
) -> None:
    """Start the bundled shop, and chat with it.

    Example: gateway demo 'Has order 7 shipped?'
    """
    from gateway.demo.shop import API_KEY, SPEC_PATH, running_shop

    with running_shop() as url:
        gateway = load(
            str(SPEC_PATH),
            url,
            None,
            include,
            exclude,
            read_only,
            verbose,
            yes=yes,
            auth={"api_key": API_KEY},
        )
        _talk(gateway, "demo", question, model, model_url, tools, False, True, as_json, verbose)


def chat(
    source: Source = DEFAULT_SOURCE,
    model: ModelName = None,
    model_url: ModelUrl = None,
    tools: Tools = None,
    yes: Yes = False,
    last: Continue = False,
    resume: Resume = None,
    no_store: NoStore = False,
    base_url: BaseUrl = None,
    header: Headers = None,
    include: Include = None,
    exclude: Exclude = None,
    read_only: ReadOnly = False,
    verbose: Verbose = False,
) -> None:
    """Chat with an API. It also reads lines from a pipe.

    Example: gateway chat http://localhost:8000 --read-only
    """
    gateway = load(source, base_url, header, include, exclude, read_only, verbose, yes=yes)
    _talk(gateway, "chat", None, model, model_url, tools, resume or last, no_store, False, verbose)


def ask(
    source: Source,
    question: Annotated[str, Argument(metavar="QUESTION")],
    as_json: AsJson = False,
    model: ModelName = None,
    model_url: ModelUrl = None,
    tools: Tools = None,
    yes: Yes = False,
    last: Continue = False,
    resume: Resume = None,
    no_store: NoStore = False,
    base_url: BaseUrl = None,
    header: Headers = None,
    include: Include = None,
    exclude: Exclude = None,
    read_only: ReadOnly = False,
    verbose: Verbose = False,
) -> None:
    """Answer one question on stdout.

    Example: gateway ask config.yaml 'Has order 7 shipped?'
    """
    gateway = load(source, base_url, header, include, exclude, read_only, verbose, yes=yes)
    _talk(gateway, "ask", question, model, model_url, tools, resume or last, no_store, as_json, verbose)


def _talk(
    gateway: "Gateway",
    via: str,
    question: str | None,
    model: str | None,
    model_url: str | None,
    tools: ToolsMode | None,
    resume: str | bool,
    no_store: bool,
    as_json: bool,
    verbose: bool,
) -> None:
    from gateway.agent.agent import Agent
    from gateway.cli import person, session
    from gateway.cli.progress import embed_with_progress

    warn_of_unused_credentials(gateway)
    agent = Agent(
        gateway,
        model,
        model_url=model_url,
        tools=tools and tools.value,  # type: ignore[arg-type]
        caller=person.local_caller(),
        approver=person.approver(),
        store=False if no_store else None,
        via=via,
    )
    agent.approver_name = "person"

    async def work() -> int:
        await session.introduce(agent, resume)
        if question is None:
            return await session.converse(agent, verbose=verbose)
        if agent.may_search:
            embed_with_progress(gateway.catalog)
        return await session.answer_once(agent, question, as_json=as_json, verbose=verbose)

    raise Exit(run(gateway, work))
