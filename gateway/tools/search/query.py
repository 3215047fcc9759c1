"""Reads a message: what it is about, what it wants done, and which things it names."""

import re
from collections.abc import Iterator
from itertools import pairwise

from msgspec import Struct

from gateway.tools.search import thesaurus
from gateway.tools.search.lexicon import Lexicon
from gateway.tools.search.values import id_prefix, value_hints
from gateway.tools.search.vocabulary import CLOSE, Phrase, Spellings, action_words, phrases, synonyms, verbs
from gateway.tools.search.words import FILLER, is_cjk, pairs, split_words, stem

# How much a word counts, by the part that it plays in the message.
PAYLOAD = 0.25
NAME = 0.6
HINT = 0.5
PLAIN_VERB = 0.5
LATE = 0.03
RELATIVE = 0.5
LOOK_UP = 0.3
PERSON = 0.3

_ENDS = 600
_MOST_CONCEPTS = 40
_LONGEST_WORD = 120
_QUOTED = re.compile(r"""("[^"]*"|“[^”]*”|`[^`]*`|(?<!\w)'[^']*'(?!\w))""")
_CHUNK = re.compile(r"[!-~\u00c0-\u024f€£¥’]+|[^\s!-~]+")
_PHRASAL = re.compile(rf"\b(?:{'|'.join(thesaurus.PHRASAL_VERBS)})\b", re.IGNORECASE)
_REQUEST = re.compile(
    r"\b(?:(?:can|could|would|will) you|how (?:do|can) (?:i|we)|i(?:'d| would| want| need))\b", re.I
)
_QUESTION = re.compile(
    r"(?:what|which|who|whose|when|where|why|how|is|are|was|were|do|does|did|has|have|any|anything)(?:n?t|s|n)?"
)
_FULL_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]+ [A-Z][a-z]+")
_MAKE_IT = re.compile(r"\bmake (?!an? |new |another |my own )", re.IGNORECASE)
_MANY = frozenset(["list", "all", "every", "count", "which", "any", "who", "search", "find"])


class Word(Struct):
    text: str
    weight: float


class Query(Struct):
    concepts: list[Spellings]
    """The things that it speaks of."""
    action: str | None
    """read, create, update, delete, or write when the verb says no more than that."""
    many: bool
    """Whether it asks about a collection rather than one thing."""
    identified: set[str]
    """The nouns that come with an id, such as "order" in "order 7"."""
    values: int
    names: bool
    """Whether it holds a proper name, which has to be looked up to get an id."""
    neighbours: set[tuple[str, str]]
    """Pairs of terms that stand side by side."""


def shorten(text: str) -> str:
    """The request is at the start or the end of a long paste."""
    return text if len(text) <= 2 * _ENDS else f"{text[:_ENDS]} {text[-_ENDS:]}"


def read_query(text: str, lexicon: Lexicon) -> Query:
    text = _PHRASAL.sub(lambda found: thesaurus.PHRASAL_VERBS.get(found[0].lower(), found[0]), shorten(text))
    text = _MAKE_IT.sub("set ", _REQUEST.sub(" ", text))
    query = Query([], None, False, set(), 0, False, set())
    words = list(_words(text, query, lexicon))
    plain = [word.text for word in words if word.weight > PAYLOAD]
    query.action = _action(plain, text, lexicon)
    query.many = not _MANY.isdisjoint(plain) or any(map(_is_plural, plain))
    query.neighbours = set(pairwise(stem(word) for word in plain if word not in FILLER))
    concepts = sorted(_concepts(words, lexicon), key=lambda spellings: -max(spellings.values()))
    if query.names and concepts:
        query.concepts.append(dict.fromkeys(phrases("search"), LOOK_UP))
        if _FULL_NAME.search(text):
            query.concepts.append(dict.fromkeys(phrases("person, user, customer, contact"), PERSON))
    query.concepts = concepts[:_MOST_CONCEPTS] + query.concepts[: _MOST_CONCEPTS // 4]
    return query


def _words(text: str, query: Query, lexicon: Lexicon) -> Iterator[Word]:
    """The words of the text. Values are noted in the query, and their own words count for little."""
    previous = ""
    for place, part in enumerate(_QUOTED.split(text)):
        quoted = place % 2 == 1 and part != text.strip()
        for raw in _CHUNK.findall(part):
            chunk = raw.strip(".,;:!?()[]<>\"'`*")[:_LONGEST_WORD]
            words = split_words(chunk)
            if not words:
                continue
            weight = PAYLOAD if quoted else 1.0
            known = all(word in FILLER or stem(word) in lexicon for word in words)
            hints = value_hints(chunk)
            compound = len(words) > 1 and "'" not in chunk and "’" not in chunk and not is_cjk(words[0])
            if hints is not None or (compound and not known and not chunk.isalpha()):
                weight = PAYLOAD if any(map(str.isalpha, chunk)) and len(words) > 1 else NAME
                _note_value(query, chunk, hints or "", previous, lexicon)
            elif previous and chunk.istitle() and words[0] not in FILLER and words[0] != "i":
                weight = min(weight, NAME)
                query.names |= not known
            previous = words[-1]
            for word in words:
                for piece in pairs(word) if is_cjk(word) else [word]:
                    if not piece.isdigit():
                        yield Word(piece, weight)


def _note_value(query: Query, value: str, hints: str, noun: str, lexicon: Lexicon) -> None:
    query.values += 1 + (value.count("/") == 1)
    spellings: Spellings = {}
    for phrase in phrases(hints):
        same = [other for other, closeness in synonyms().get(phrase, {}).items() if closeness > CLOSE]
        spellings |= dict.fromkeys([phrase, *same], HINT)
    if prefix := id_prefix(value):
        kinds = [(term,) for term in lexicon.completions(prefix)] + lexicon.with_initials(prefix)
        spellings |= dict.fromkeys(kinds, NAME)
        query.identified.update(kind[-1] for kind in kinds)
    if spellings and spellings not in query.concepts:
        query.concepts.append(spellings)
    if not hints and noun and noun not in FILLER:
        query.identified.add(stem(noun))
        query.identified.update(other[0] for other in synonyms().get((stem(noun),), ()))


def _action(words: list[str], text: str, lexicon: Lexicon) -> str | None:
    if words and _QUESTION.fullmatch(words[0]):
        return "read"
    content = [word for word in words if word not in FILLER]
    for place, word in enumerate(content):
        # "files" and "closed" describe a thing, where "file" and "close" ask for something.
        if _is_plural(word) or word.endswith(("ed", "ing")):
            continue
        if action := verbs().get(stem(word)):
            return action
        if place == 0 and (action := lexicon.verbs.get(stem(word))):
            return action
    return "read" if text.rstrip().endswith(("?", "？", "吗")) else None


def _is_plural(word: str) -> bool:
    return (
        len(word) > 2 and word.endswith("s") and not word.endswith(("ss", "us", "is")) and word not in FILLER
    )


def _concepts(words: list[Word], lexicon: Lexicon) -> Iterator[Spellings]:
    seen: set[Phrase] = set()
    table = synonyms()
    stems = [stem(word.text) for word in words]
    for place, word in enumerate(words):
        term = stems[place]
        if (term,) in seen:
            continue
        spellings = dict(table.get((term,), {}))
        weight = word.weight / (1 + LATE * len(seen))
        if word.text not in FILLER:
            if action := verbs().get(term):
                generic = action_words(action)
                if not seen or is_cjk(term):
                    spellings = {phrase: sure * PLAIN_VERB for phrase, sure in generic.items()} | spellings
            spellings = dict.fromkeys(lexicon.relatives(term), RELATIVE) | spellings
            if term not in lexicon:
                spellings = lexicon.guesses(word.text) | spellings
            spellings[(term,)] = PLAIN_VERB if action and (term,) in generic else 1.0
        # "pull request" may be "PR" in the spec, and "check out" may be "checkout".
        for first in range(max(place - 1, 0), min(place + 1, len(words) - 1)):
            spellings = table.get((stems[first], stems[first + 1]), {}) | spellings
            if (joined := stem(words[first].text + words[first + 1].text)) in lexicon and len(joined) > 4:
                spellings.setdefault((joined,), 0.9)
        if spellings := {phrase: sure * weight for phrase, sure in spellings.items() if phrase[0] in lexicon}:
            if word.weight > PAYLOAD:
                seen.add((term,))
            yield spellings
