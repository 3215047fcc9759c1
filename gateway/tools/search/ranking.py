"""Scores tools for a query: first by shared words, then the best of them by how well they fit."""

from collections import defaultdict
from collections.abc import Sequence
from heapq import nlargest
from itertools import pairwise
from math import exp

from gateway.tools.search.entry import Entry
from gateway.tools.search.lexicon import Lexicon
from gateway.tools.search.query import Query
from gateway.tools.search.vocabulary import Spellings, action_words

# Each is the natural logarithm of the factor that a perfect fit earns.
ACTION = 0.8  # it does what the verb asks
OTHER_WRITE = 0.2  # it writes, if not in the way asked
UNSAID_READ = 0.05  # it reads, and the query has no verb
TITLE = 0.45  # the query covers its summary
ROUTE = 0.45  # the query covers its path
HEAD = 0.2  # the query covers its path's last noun
NUMBER = 0.1  # one thing for a singular, a collection for a plural
IDENTIFIED = 0.15  # it takes the id of the thing that the query identifies
NEIGHBOURS = 0.1  # two words stand side by side in both
OWN_VERB = 0.4  # its summary starts with the very verb that asks for a write
GIVEN_ID = 0.05  # for each id in its path that the query can fill
MISSING_ID = -0.05  # for each that the query cannot
DEPTH = -0.02  # for each word of its path
DEPRECATED = -0.1

MEANING = 0.8
"""What the tool nearest in meaning earns, as a share of the best score for words."""
MEANING_ALONE = 0.3
"""The cosine that makes a match when no word does. Nonsense stays below it."""
SHARPNESS = 4
"""Cosines lie close together, so they are raised to this power."""

_SHORTLIST = 120


def score(
    query: Query, entries: Sequence[Entry], lexicon: Lexicon, similar: dict[int, float], wanted: int
) -> dict[int, float]:
    """By the tool's number. `similar` holds the cosines of the tools that are near in meaning, if any."""
    relevance = _shared_words(query, lexicon)
    nearest = max(similar.values(), default=0.0)
    if relevance or nearest >= MEANING_ALONE:
        best = max(relevance.values(), default=1.0)
        for number, cosine in similar.items():
            relevance[number] += MEANING * best * (cosine / nearest) ** SHARPNESS
    for number in relevance:
        relevance[number] *= _action_fit(query.action, entries[number].actions)
    said: dict[str, float] = {}
    for spellings in (*query.concepts, query.verb, action_words(query.action)):
        for phrase, weight in spellings.items():
            for term in phrase:
                said[term] = max(said.get(term, 0.0), weight)
    shortlist = nlargest(max(_SHORTLIST, wanted), sorted(relevance), key=relevance.__getitem__)
    return {number: relevance[number] * _fit(query, said, entries[number], lexicon) for number in shortlist}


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


def _action_fit(wanted: str | None, actions: set[str]) -> float:
    if wanted is None:
        return exp(UNSAID_READ) if "read" in actions else 1.0
    if wanted in actions:
        return exp(ACTION)
    return exp(OTHER_WRITE) if wanted != "read" and "write" in actions else 1.0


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
    fit += OWN_VERB * (query.action != "read" and entry.title[:1] == [query.first])
    fit += GIVEN_ID * min(entry.ids, query.ids) + DEPRECATED * entry.deprecated
    fit += MISSING_ID * max(entry.ids - query.ids, 0) + DEPTH * len(entry.route)
    return exp(fit)
