"""Ranks tools by the words that they share with a query."""

from collections import defaultdict
from collections.abc import Sequence
from math import log

from gateway.tools.search.entry import describe
from gateway.tools.search.vocabulary import alternatives, verbs
from gateway.tools.search.words import TermCache, terms
from gateway.tools.tool import Tool


class LexicalIndex:
    def __init__(self, tools: Sequence[Tool]) -> None:
        cache = TermCache()
        self.entries = [describe(tool, cache) for tool in tools]
        self._postings: dict[str, dict[int, float]] = defaultdict(dict)
        for number, entry in enumerate(self.entries):
            for term, weight in entry.weights.items():
                self._postings[term][number] = weight / (weight + 1)

    def scores(self, text: str) -> dict[int, float]:
        said = terms(text[:2000])
        wanted = dict.fromkeys(said, 1.0)
        for term in said:
            for phrase, weight in alternatives().get((term,), {}).items():
                wanted = dict.fromkeys(phrase, weight) | wanted
        scores: dict[int, float] = defaultdict(float)
        for term, weight in wanted.items():
            if postings := self._postings.get(term):
                rarity = weight * log(1 + len(self.entries) / len(postings))
                for number, strength in postings.items():
                    scores[number] += rarity * strength
        action = next((verbs()[term] for term in said if term in verbs()), "read")
        for number in scores:
            entry = self.entries[number]
            scores[number] *= (1.3 if action in entry.actions else 1) / (1 + 0.03 * len(entry.title))
        return scores
