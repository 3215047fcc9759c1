"""Puts a message in an API's terms: what it is about, what it wants done, and which things it names."""

import re
from collections.abc import Iterator
from itertools import pairwise

from msgspec import Struct

from gateway.tools.search.lexicon import Lexicon
from gateway.tools.search.message import NAME, PAYLOAD, Message, Value, Word
from gateway.tools.search.values import id_prefix
from gateway.tools.search.vocabulary import CLOSE, Spellings, action_words, phrases, synonyms, verbs
from gateway.tools.search.words import FILLER, stem

HINT = 0.5
RELATIVE = 0.5
JOINED = 0.9
LOOK_UP = 0.45
PLAIN_VERB = 0.5
LATENESS = 0.03
"""People say what they want first, and the details after."""

_MOST_CONCEPTS = 32
_MOST_VALUES = 8
_QUESTION = re.compile(
    r"(?:what|which|who|whose|when|where|why|how|is|are|was|were|do|does|did|has|have|any|anything)(?:n?t|s|n)?"
)
_FULL_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]+ [A-Z][a-z]+")
_MANY = frozenset(["list", "all", "every", "many", "count", "which", "any", "who", "search", "find"])
_OBJECTS = frozenset(["the", "a", "an", "this", "that", "it", "my", "our", "them", "up"])


class Query(Struct):
    concepts: list[Spellings]
    """The things that it speaks of."""
    verb: Spellings
    """A verb as plain as "get", which orders the matches but makes none."""
    action: str | None
    """read, create, update, delete, or write when the verb says no more than that."""
    many: bool
    """Whether it is about a collection rather than one thing."""
    ids: int
    """How many ids it gives."""
    identified: set[str]
    """The nouns that come with an id, such as "order" in "order 7"."""
    names: bool
    """Whether it holds a proper name, which has to be looked up to get an id."""
    neighbours: set[tuple[str, str]]
    """Pairs of terms that stand side by side."""
    first: str
    """The term of its first word that says anything."""


def interpret(message: Message, lexicon: Lexicon) -> Query:
    plain = [word.text for word in message.words if word.weight > PAYLOAD]
    content = [word for word in plain if word not in FILLER]
    action = _action(plain, message, lexicon)
    words, verb = message.words, {}
    if content and verbs().get(first := stem(content[0])) == action and action:
        verb = {phrase: sure * PLAIN_VERB for phrase, sure in action_words(action).items()}
        if (first,) in verb and len(content) > 1:
            verb[(first,)] = PLAIN_VERB
            words = [word for word in words if word.text != content[0]]
    concepts = sorted(_concepts(words, lexicon), key=lambda spellings: -max(spellings.values()))
    del concepts[_MOST_CONCEPTS:]
    if not concepts and len(content) == 1:
        concepts, verb = [verb], {}
    if message.names and (any(concepts) or action == "read"):
        concepts.append(dict.fromkeys(phrases("search"), LOOK_UP))
        if _FULL_NAME.search(message.prose):
            concepts.append(dict.fromkeys(phrases("person, user, customer, contact"), LOOK_UP))
    identified: set[str] = set()
    for value in message.values[:_MOST_VALUES]:
        hinted, nouns = _value_meaning(value, lexicon)
        identified |= nouns
        if hinted not in concepts:
            concepts.append(hinted)
    return Query(
        concepts=concepts,
        verb=verb,
        action=action,
        many=not _MANY.isdisjoint(plain) or any(map(_is_plural, content)),
        ids=sum(value.kind.ids for value in message.values) + bool(message.names),
        identified=identified,
        names=bool(message.names),
        neighbours=set(pairwise(map(stem, content))),
        first=stem(content[0]) if content else "",
    )


def _value_meaning(value: Value, lexicon: Lexicon) -> tuple[Spellings, set[str]]:
    """What the value hints at, and the nouns that it may be the id of."""
    hinted: Spellings = {}
    for phrase in phrases(value.kind.hints):
        same = [other for other, sure in synonyms().get(phrase, {}).items() if sure > CLOSE]
        hinted |= dict.fromkeys([phrase, *same], HINT)
    nouns = set()
    if prefix := id_prefix(value.text):
        types = [(term,) for term in lexicon.completions(prefix)] + lexicon.with_initials(prefix)
        hinted |= dict.fromkeys(types, NAME)
        nouns = {phrase[-1] for phrase in types}
    if not value.kind.hints and value.noun not in FILLER:
        noun = stem(value.noun)
        nouns |= {noun, *(other[0] for other in synonyms().get((noun,), ()))}
    return hinted, nouns


def _action(words: list[str], message: Message, lexicon: Lexicon) -> str | None:
    if words and _QUESTION.fullmatch(words[0]):
        return "read"
    content = [word for word in words if word not in FILLER]
    for place, word in enumerate(content):
        # "files" and "closed" describe a thing, where "file" and "close" ask for something.
        if _is_plural(word) or word.endswith(("ed", "ing")):
            continue
        if action := verbs().get(stem(word)):
            return action
        if place == 0 and stem(word) in lexicon.write_verbs:
            return "write"
        if place == 0 and word.startswith("un") and stem(word[2:]) in lexicon.write_verbs:
            return "delete"
    if message.prose.endswith(("?", "？", "吗")):
        return "read"
    # The verbs for reading are few and all known, so an unknown command changes something.
    is_command = len(words) > 1 and words[0] not in FILLER and words[1] in _OBJECTS
    return "write" if is_command else None


def _is_plural(word: str) -> bool:
    return len(word) > 2 and word.endswith("s") and not word.endswith(("ss", "us", "is"))


def _concepts(words: list[Word], lexicon: Lexicon) -> Iterator[Spellings]:
    seen: dict[str, float] = {}
    table = synonyms()
    stems = [stem(word.text) for word in words]
    for place, (word, term) in enumerate(zip(words, stems, strict=True)):
        if word.weight <= seen.get(term, 0):
            continue
        spellings = table.get((term,), {})
        if word.text not in FILLER:
            guesses = {} if term in lexicon else lexicon.guesses(word.text)
            spellings = (
                dict.fromkeys(lexicon.relatives(term), RELATIVE) | guesses | spellings | {(term,): 1.0}
            )
        # "pull request" may be "PR" in the spec, and "check out" may be "checkout".
        for first in range(max(place - 1, 0), min(place + 1, len(words) - 1)):
            spellings = table.get((stems[first], stems[first + 1]), {}) | spellings
            if len(joined := stem(words[first].text + words[first + 1].text)) > 4:
                spellings.setdefault((joined,), JOINED)
        weight = word.weight / (1 + LATENESS * len(seen))
        if spellings := {phrase: sure * weight for phrase, sure in spellings.items() if phrase[0] in lexicon}:
            seen[term] = word.weight
            yield spellings
