"""Scores tools for a query: first by shared words, then the best of them by how well they fit."""

from collections import defaultdict
from collections.abc import Sequence
from heapq import nlargest
from itertools import pairwise

from gateway.tools.search.entry import Entry
from gateway.tools.search.lexicon import Lexicon
from gateway.tools.search.query import Query
from gateway.tools.search.vocabulary import Spellings, action_words

# What a perfect fit earns, where the tool with the best words earns 1.
ACTION = 0.6  # it does what the verb asks
OTHER_WRITE = 0.45  # it writes, if not in the way asked
UNASKED_DELETE = -0.1  # it deletes, and the verb does not say so
UNSAID_READ = 0.05  # it reads, and the query has no verb
TITLE = 0.3  # the query covers its summary
ROUTE = 0.3  # the query covers its path
HEAD = 0.15  # the query covers its path's last noun
NUMBER = 0.07  # one thing for a singular, a collection for a plural
IDENTIFIED = 0.1  # it takes the id of the thing that the query identifies
NEIGHBOURS = 0.07  # two words stand side by side in both
OWN_VERB = 0.3  # its summary starts with the very verb that asks for a write
GIVEN_ID = 0.03  # for each id in its path that the query can fill
MISSING_ID = -0.1  # for each that the query cannot
DEPTH = -0.04  # for each word of its path
DEPRECATED = -0.07

MEANING = 3.5
"""What a cosine of 1 earns."""
MEANING_ALONE = 0.3
"""The cosine that makes a match when no word does. Nonsense stays below it."""

_SHORTLIST = 120


def score(
    query: Query, entries: Sequence[Entry], lexicon: Lexicon, similar: dict[int, float], wanted: int
) -> dict[int, float]:
    """By the tool's number. `similar` holds the cosines of the tools that are near in meaning, if any."""
    words = _shared_words(query, lexicon)
    if not words and max(similar.values(), default=0.0) < MEANING_ALONE:
        return {}
    best, farthest = max(words.values(), default=1.0), min(similar.values(), default=0.0)
    relevance = {
        number: words.get(number, 0.0) / best
        + MEANING * (similar.get(number, farthest) - farthest)
        + _action_fit(query, entries[number].actions)
        for number in words.keys() | similar.keys()
    }
    said: dict[str, float] = {}
    for spellings in (*query.concepts, query.verb, action_words(query.action)):
        for phrase, weight in spellings.items():
            for term in phrase:
                said[term] = max(said.get(term, 0.0), weight)
    shortlist = nlargest(max(_SHORTLIST, wanted), sorted(relevance), key=relevance.__getitem__)
    return {number: relevance[number] + _fit(query, said, entries[number], lexicon) for number in shortlist}


def _shared_words(query: Query, lexicon: Lexicon) -> dict[int, float]:
    """BM25 over concepts: a tool earns each concept once, by the best of its spellings."""
    totals: dict[int, float] = defaultdict(float)
    for spellings in query.concepts:
        for number, earned in _earnings(spellings, lexicon).items():
            totals[number] += earned
    for number, earned in _earnings(query.verb, lexicon).items():
        if number in totals:
            totals[number] += earned
    return totals


def _earnings(spellings: Spellings, lexicon: Lexicon) -> dict[int, float]:
    best: dict[int, float] = {}
    for phrase, weight in spellings.items():
        if holders := lexicon.holders(phrase):
            worth = weight * lexicon.rarity_of(len(holders))
            for number, strength in holders.items():
                if worth * strength > best.get(number, 0.0):
                    best[number] = worth * strength
    return best


def _action_fit(query: Query, actions: set[str]) -> float:
    if query.action in (None, "read"):
        return (ACTION if query.action else UNSAID_READ) * ("read" in actions)
    if "write" not in actions:
        return 0.0
    asked = ACTION if query.action in actions else OTHER_WRITE
    unasked_delete = "delete" in actions and query.action != "delete"
    return asked + UNASKED_DELETE * unasked_delete


def _fit(query: Query, said: dict[str, float], entry: Entry, lexicon: Lexicon) -> float:
    """Prefers the tool that says little beyond the query: "List orders" to "List order refunds"."""

    def covered(terms: list[str]) -> float:
        whole = part = 0.0
        for term in terms:
            rarity = lexicon.rarity[term]
            whole += rarity
            if term in said:
                part += rarity * said[term]
        return part / whole if whole else 0.0

    fit = TITLE * covered(entry.title) + ROUTE * covered(entry.route) + HEAD * covered(entry.head)
    fit += NUMBER * (query.many != entry.single and query.action == "read")
    fit += IDENTIFIED * (not query.identified.isdisjoint(entry.keyed))
    fit += NEIGHBOURS * (not query.neighbours.isdisjoint(pairwise(entry.title)))
    fit += OWN_VERB * (query.action != "read" and entry.title[:1] == [query.asking])
    fit += GIVEN_ID * min(entry.ids, query.ids) + DEPRECATED * entry.deprecated
    fit += MISSING_ID * max(entry.ids - query.ids, 0) + DEPTH * len(entry.route)
    return fit
