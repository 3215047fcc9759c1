"""Reads from a message's grammar whether it asks to read or to change something."""

import re
from collections.abc import Container
from itertools import dropwhile, pairwise, takewhile
from typing import NamedTuple

from gateway.tools.search.message import VALUE, Message
from gateway.tools.search.vocabulary import verbs
from gateway.tools.search.words import FILLER, is_plural, stem

_QUESTION = re.compile(
    r"(?:what|which|who|whose|when|where|why|how|is|are|was|were|do|does|did|has|have|any|anything)(?:n?t|s|n)?"
)
_LEAD_INS = frozenset("please hey hi hello ok okay just now then also and so to kindly let lets s".split())
_ARTICLES = frozenset("the a an my our his their its new".split())
_OBJECTS = _ARTICLES | set("this that these those it them him her me us everyone everything all up".split())
_TARGETS = frozenset(["as", "to", "into", "from"])
_WISHES = frozenset(["should", "shouldn", "must"])
_AUXILIARIES = _WISHES | set("is isn are was were has have got keeps needs".split())
_NEVER_VERBS = FILLER | _OBJECTS | {"i", VALUE}
_LINKS = frozenset("that which who if when whenever where whether what how why because so and".split())


class Intent(NamedTuple):
    action: str | None
    """read, create, update, delete, or write when the message says no more than that."""
    verb: str = ""
    """The word that asks for it, if one does."""


def read_intent(message: Message, write_verbs: Container[str]) -> Intent:
    """People often give a reason first, as in "the job is stuck, cancel it", so each clause is tried."""
    clauses = [list(dropwhile(_LEAD_INS.__contains__, clause)) for clause in message.clauses]
    requests = [clause for clause in clauses if clause and not _is_statement(clause)]
    for clause in requests:
        if intent := _opening(clause, write_verbs):
            return intent
    # The verbs for reading are few and all known, so an unknown command changes something.
    for word, *rest in requests:
        if _is_command(word, rest):
            return Intent("write", word)
    for clause in requests:
        for before, word in pairwise(["", *clause]):
            if before not in _ARTICLES and _is_bare(word) and (action := verbs().get(stem(word))):
                return Intent(action, word)
    if message.prose.endswith(("?", "？", "吗")):
        return Intent("read")
    wishes = any(not _WISHES.isdisjoint(clause) for clause in clauses)
    return Intent("write" if wishes else None)


def _is_statement(clause: list[str]) -> bool:
    main = takewhile(lambda word: word not in _LINKS and word not in _OBJECTS, clause[1:4])
    return not _QUESTION.fullmatch(clause[0]) and not _AUXILIARIES.isdisjoint(main)


def _is_bare(word: str) -> bool:
    """Plain "file" and "close" ask for something, where "files" and "closed" describe a thing."""
    inflected = is_plural(word) or (word.endswith(("ed", "ing")) and stem(word) != word)
    return word not in _NEVER_VERBS and not inflected


def _opening(clause: list[str], write_verbs: Container[str]) -> Intent | None:
    """What a clause asks for, if it opens as a question or with a known verb."""
    word, *rest = clause
    if _QUESTION.fullmatch(word):
        return Intent("read")
    if not _is_bare(word):
        return None
    if word == "tell" and rest[:1] not in (["me"], ["us"], ["about"]):
        return Intent("create", word)
    if action := verbs().get(stem(word)):
        return Intent(action, word)
    if stem(word) in write_verbs:
        return Intent("write", word)
    if word.startswith("un") and stem(word[2:]) in write_verbs:
        return Intent("delete", word)
    return None


def _is_command(word: str, rest: list[str]) -> bool:
    """Whether the word stands where a verb would, as in "void it" or "label 7 as urgent"."""
    has_object = bool(rest) and (rest[0] in _OBJECTS or (rest[0] == VALUE and not _TARGETS.isdisjoint(rest)))
    return has_object and _is_bare(word)
