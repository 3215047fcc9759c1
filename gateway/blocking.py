"""The library for programs that are not async. It drives the same code, on a loop of its own."""

from collections.abc import AsyncGenerator, Coroutine, Iterator
from typing import Any, Self, TypeVar

from gateway.agent.agent import Agent
from gateway.agent.events import Answer, Event
from gateway.calls.background import LoopThread, run_on
from gateway.calls.gateway import Gateway
from gateway.calls.results.result import Result

T = TypeVar("T")


class BlockingGateway:
    """Takes what `Gateway` takes. Use it in a `with` statement."""

    def __init__(self, *args: Any, **options: Any) -> None:
        self.gateway = Gateway(*args, **options)
        self.manifest, self.search = self.gateway.manifest, self.gateway.search

    def __enter__(self) -> Self:
        self._thread = LoopThread()
        try:
            self.run(self.gateway.__aenter__())
        except BaseException:
            self._thread.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.run(self.gateway.aclose())
        self._thread.close()

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        return run_on(self._thread.loop, work)

    def call(self, *args: Any, **options: Any) -> Result:
        return self.run(self.gateway.call(*args, **options))

    def agent(self, *args: Any, **options: Any) -> "BlockingAgent":
        """Takes what `Agent` takes, after the gateway."""
        return BlockingAgent(self, Agent(self.gateway, *args, **options))


class BlockingAgent:
    def __init__(self, gateway: BlockingGateway, agent: Agent) -> None:
        self._run, self.agent, self.reset = gateway.run, agent, agent.reset

    def resume(self, conversation_id: str | None = None) -> bool:
        return self._run(self.agent.resume(conversation_id))

    def ask(self, message: str) -> Answer:
        return self._run(self.agent.ask(message))

    def stream(self, message: str) -> Iterator[Event]:
        events = self.agent.stream(message)
        try:
            while (event := self._run(_next(events))) is not None:
                yield event
        finally:
            self._run(_close(events))


async def _next(events: AsyncGenerator[Event]) -> Event | None:
    return await anext(events, None)


async def _close(events: AsyncGenerator[Event]) -> None:
    if not events.ag_running:  # type: ignore[attr-defined]  # else Ctrl-C has cancelled it already
        await events.aclose()
