"""The thesaurus as tables of terms, built on first use."""

from collections import defaultdict
from functools import cache
from typing import TypeAlias

from gateway.tools.search import thesaurus
from gateway.tools.search.words import split_words, stem, terms

Phrase: TypeAlias = tuple[str, ...]
Spellings: TypeAlias = dict[Phrase, float]
"""Ways to say one thing, each with how surely it means that."""

SAME, CLOSE, IMPLIED = 0.95, 0.6, 0.55


@cache
def verbs() -> dict[str, str]:
    """The action that a verb asks for: read, create, update or delete."""
    return {stem(word): action for action, words in thesaurus.VERBS.items() for word in words.split()}


@cache
def action_words(action: str | None) -> Spellings:
    return dict.fromkeys(phrases(thesaurus.ACTION_WORDS.get(action or "", "")), CLOSE)


@cache
def synonyms() -> dict[Phrase, Spellings]:
    table: dict[Phrase, Spellings] = defaultdict(dict)
    for line in thesaurus.IMPLIED.strip().splitlines():
        said, meant = line.split(":")
        spellings = dict.fromkeys(phrases(meant), IMPLIED)
        # Some of these, such as "who", are filler everywhere else.
        for word in split_words(said):
            table[(stem(word),)].update(spellings)
    for lines, weight in ((thesaurus.CLOSE, CLOSE), (thesaurus.SAME, SAME)):
        for line in lines.strip().splitlines():
            group = dict.fromkeys(phrases(line), weight)
            for phrase in group:
                table[phrase].update(group)
    # What stands for "repository" also stands for "repo".
    for spellings in table.values():
        for phrase, weight in list(spellings.items()):
            for other, closeness in list(table.get(phrase, {}).items()):
                if closeness == SAME:
                    spellings.setdefault(other, weight * SAME if weight < SAME else CLOSE)
    return dict(table)


def phrases(text: str) -> list[Phrase]:
    return [phrase for part in text.split(",") if (phrase := tuple(terms(part)))]
