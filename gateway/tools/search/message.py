"""Splits a message into its words and its values, before any API is considered."""

import re
from collections.abc import Container

from msgspec import Struct

from gateway.tools.search import thesaurus
from gateway.tools.search.values import PLAIN_ID, Kind, kind_of
from gateway.tools.search.words import FILLER, is_cjk, pairs, split_words, stem

# How much a word counts when it is part of a quotation or a value, or is a proper name.
PAYLOAD = 0.25
NAME = 0.6
VALUE = "_"
"""Stands in a clause for a value, a quotation or a name."""

_ENDS = 400
_STOPS = ".,;:!?-–—，。"
_LONGEST_WORD = 120
_QUOTED = re.compile(r"""("[^"]*"|“[^”]*”|`[^`]*`|(?<!\w)'[^']*'(?!\w))""")
_CHUNK = re.compile(r"[!-~\u00c0-\u024f€£¥’]+|[^\s!-~]+")
_JOINED = re.compile(r"[a-zA-Z][-_./:][a-zA-Z]")
_PHRASAL = re.compile(rf"\b(?:{'|'.join(thesaurus.PHRASAL_VERBS)})\b", re.IGNORECASE | re.ASCII)
_PARTING = "|".join(sorted({verb.split()[0] for verb in thesaurus.PHRASAL_VERBS}))
_PARTED = re.compile(rf"\b({_PARTING}) ((?:\S+ ){{1,4}}?)(off|down|away|back|out|up)\b", re.IGNORECASE)
_PADDING = re.compile(
    r"\b(?:(?:can|could|would|will) you|how (?:do|can) (?:i|we)|i(?:'d| would| want| need)|right now)\b",
    re.IGNORECASE,
)
_MAKE_IT = re.compile(r"\bmake (?!an? |new |another |my own )", re.IGNORECASE)


class Word(Struct):
    text: str
    weight: float


class Value(Struct):
    text: str
    kind: Kind
    noun: str
    """The word before it, as in "order 7"."""


class Message(Struct):
    words: list[Word]
    values: list[Value]
    names: list[str]
    """Capitalised words that the API does not know."""
    clauses: list[list[str]]
    """The words of each stretch between punctuation marks."""
    prose: str
    """The text with each value replaced by its kind, such as "email", which a small model understands."""


def read_message(text: str, known: Container[str]) -> Message:
    """`known` holds the API's terms, which tell an identifier from a name that someone made up."""
    if len(text) > 2 * _ENDS:  # the request is at the start or the end of a long paste
        text = f"{text[:_ENDS]} {text[-_ENDS:]}"
    prose = " ".join(filter(None, map(_in_words, text.split())))
    message = Message([], [], [], [[]], prose)
    text = _PHRASAL.sub(lambda found: thesaurus.PHRASAL_VERBS[found[0].lower()], text)
    text = _PARTED.sub(_rejoin, text)
    text = _MAKE_IT.sub("set ", _PADDING.sub(" ", text)).strip()
    for place, part in enumerate(_QUOTED.split(text)):
        quoted = place % 2 == 1 and part != text
        for chunk in _CHUNK.findall(part):
            _add(message, _bare(chunk), PAYLOAD if quoted else 1.0, known)
            if not quoted and chunk[-1] in _STOPS:
                message.clauses.append([])
    return message


def _in_words(chunk: str) -> str:
    kind = kind_of(_bare(chunk))
    return kind.hints.partition(",")[0] + "?" * chunk.endswith("?") if kind else chunk


def _rejoin(found: re.Match[str]) -> str:
    """Reads "turn the alarm off" as "disable the alarm"."""
    verb = thesaurus.PHRASAL_VERBS.get(f"{found[1]} {found[3]}".lower())
    return f"{verb} {found[2]}" if verb else found[0]


def _bare(chunk: str) -> str:
    return chunk.strip(".,;:!?()[]<>\"'`*")[:_LONGEST_WORD]


def _pieces(word: str) -> list[str]:
    return pairs(word) if is_cjk(word) else [word]


def _add(message: Message, chunk: str, weight: float, known: Container[str]) -> None:
    words = split_words(chunk)
    previous = message.words[-1].text if message.words else ""
    familiar = all(word in FILLER or stem(word) in known for word in words)
    clause, is_value = message.clauses[-1], weight == PAYLOAD
    if kind := kind_of(chunk) or (PLAIN_ID if not familiar and _JOINED.search(chunk) else None):
        message.values.append(Value(chunk, kind, previous))
        weight = min(weight, PAYLOAD if len(words) > 1 else NAME)
        is_value = True
    elif previous and words and chunk.istitle() and words[0] not in FILLER and words[0] != "i":
        weight = min(weight, NAME)
        if not familiar:
            message.names.append(chunk)
            is_value |= bool(clause)  # a sentence's first word has a capital anyway
    if is_value:
        clause.append(VALUE)
    else:
        clause += [piece for word in words for piece in _pieces(word)]
    for word in words:
        if not word.isdigit():
            message.words += [Word(piece, weight) for piece in _pieces(word)]
        elif word == chunk and (word in known or stem(previous + word) in known):  # as in "form 1099"
            message.words.append(Word(word, PAYLOAD))
