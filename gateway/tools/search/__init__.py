"""Finds the tools that a message or a few keywords ask for."""

from collections import Counter
from collections.abc import Sequence

from gateway.tools.search.lexical import LexicalIndex
from gateway.tools.tool import Tool


class SearchIndex:
    def __init__(self, tools: Sequence[Tool]) -> None:
        self._tools = list(tools)
        self._lexical = LexicalIndex(self._tools)

    def search(self, query: str, limit: int = 10) -> list[Tool]:
        """The tools that match, best first."""
        tools, scores = self._tools, self._lexical.scores(query)
        ranked = sorted(scores, key=lambda number: (-scores[number], tools[number].deprecated, number))
        named = [tool for tool in tools if tool.name == query.strip()]
        return list(dict.fromkeys(named + [tools[number] for number in ranked[:limit]]))[:limit]

    def areas(self) -> list[tuple[str, int]]:
        """The API's areas with their numbers of tools, largest first."""
        return Counter(tag for tool in self._tools for tag in tool.tags[:1]).most_common()
