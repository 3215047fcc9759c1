"""JMESPath over a result, for expressions that a model wrote: bounded, and loud about silent mistakes."""

import re
from collections import Counter
from itertools import islice
from typing import Any, TypeAlias

import jmespath
from jmespath import exceptions
from jmespath.functions import Functions, signature
from jmespath.visitor import Options, TreeInterpreter

from gateway.errors import ToolError, did_you_mean
from gateway.jsontext import Json, JsonObject, canonical, compact, encode, stringified

QUERY_HELP = (
    "JMESPath, e.g. length([?state=='open']), items[?price>`5`].{id:id,name:name}, "
    "[?contains(labels[].name,'bug')].id, [20:40], sum([].total). "
    "Also count_by(list,&field), unique(list), lower(text). "
    "On text: [0:2000], lines(@)[10:20], grep(@,'word')."
)

_MAX_LENGTH = 1000
_MAX_STEPS = 10_000_000
_SYNTAX = "Write text as 'open', numbers as `5`, odd field names as \"a-b\", and logic as && || !."
_TEXT_TESTS = ("contains", "starts_with", "ends_with")
_QUOTED_OR_COMPARISON = re.compile(
    r"""(['"`])(?:\\.|(?!\1)[^\\])*\1"""
    r"|(?P<operator>[!<>]=|={1,3}|[<>])\s*(?P<bare>(?:-?\d+(?:\.\d+)?|true|false|null)(?![\w.-]))?"
)

_Node: TypeAlias = Any


def select(value: Json, expression: str) -> Json:
    """What the expression selects. Raises ToolError when it is wrong or asks for too much."""
    if len(expression) > _MAX_LENGTH:
        raise ToolError(f"The query is longer than {_MAX_LENGTH} characters. Write a shorter one.")
    try:
        tree = jmespath.compile(_QUOTED_OR_COMPARISON.sub(_repair_comparison, expression)).parsed
        run = _Run(value, set())
        result = run.visit(tree, value)
        # In state=="open" the quotes name a field. Where no item has that field, text was meant.
        if text := {id(node) for node, _ in run.unknown_fields(right=True) if _quoted(node, expression)}:
            run = _Run(value, text)
            result = run.visit(tree, value)
        run.refuse_silent_mistakes()
        encode(result)  # fails on a stray &expression
    except exceptions.JMESPathTypeError as error:
        # Its own message holds the whole offending value.
        raise ToolError(
            f"{error.function_name}() needs {' or '.join(error.expected_types)}, but got "
            f"{error.actual_type}. Check the field names, or filter out nulls. The data is {_shape(value)}."
        ) from None
    except exceptions.UnknownFunctionError as error:
        raise ToolError(f"{error}. There are: {', '.join(_Functions.FUNCTION_TABLE)}.") from None
    except exceptions.JMESPathError as error:
        reason = str(error).splitlines()[0].removesuffix(", for expression:").rstrip(":.")
        raise ToolError(f"{reason[:200]}. {_SYNTAX}") from None
    except RecursionError:
        raise ToolError("The query or the data is nested too deeply. Select a simpler part.") from None
    except (TypeError, ValueError, OverflowError, AttributeError) as error:
        raise ToolError(
            f"The query cannot be applied: {error}. Use to_number() or to_string() where types differ."
        ) from None
    return result


def _repair_comparison(match: re.Match[str]) -> str:
    if not match["operator"]:
        return match[0]
    operator = "==" if match["operator"][0] == "=" else match["operator"]
    return operator + (f"`{match['bare']}`" if match["bare"] else "")


def _quoted(node: _Node, expression: str) -> bool:
    return compact(node["value"]) in expression


def _is_true(value: Json) -> bool:
    return bool(value) or _kind(value) == "a number"


def _shape(value: Json) -> str:
    if isinstance(value, dict):
        return f"an object with the fields {', '.join(key[:30] for key in islice(value, 25))}"
    if isinstance(value, list):
        first = f", the first {_shape(value[0])}" if value and isinstance(value[0], dict) else ""
        return f"a list of {len(value)} items{first}"
    return _kind(value)


def _kind(value: Json) -> str:
    kinds = {str: "text", bool: "a boolean", list: "a list", dict: "an object", type(None): "null"}
    return kinds.get(type(value), "a number")


class _Functions(Functions):
    @signature({"types": ["array"]}, {"types": ["expref"]})
    def _func_count_by(self, rows: list[Json], key: Any) -> JsonObject:
        """Commonest first. A row whose key is a list counts once under each member."""
        counts: Counter[str] = Counter()
        for row in rows:
            found = key.visit(key.expression, row)
            members = found if isinstance(found, list) else [found]
            counts.update(dict.fromkeys(map(stringified, members), 1))
        return dict(counts.most_common())

    @signature({"types": ["array"]})
    def _func_unique(self, items: list[Json]) -> list[Json]:
        return list({canonical(item): item for item in items}.values())

    @signature({"types": ["string", "null"]})
    def _func_lower(self, text: str | None) -> str | None:
        return text and text.lower()

    @signature({"types": ["string"]})
    def _func_lines(self, text: str) -> list[str]:
        return text.splitlines()

    @signature({"types": ["string"]}, {"types": ["string"]})
    def _func_grep(self, text: str, word: str) -> list[str]:
        """The lines that hold the word in any case, each after its index in lines()."""
        word = word.casefold()
        return [f"{n}: {line}" for n, line in enumerate(text.splitlines()) if word in line.casefold()]


class _Run(TreeInterpreter):
    """One evaluation. It pays for each step and for all that it builds, from an allowance set by the data."""

    def __init__(self, root: Json, text_nodes: set[int]) -> None:
        super().__init__(Options())
        self._library = _Functions()
        self._root = root
        self._text_nodes = text_nodes
        self._steps = 200_000
        self._bytes = 1_000_000
        self._measured = False
        self._testing = False
        self._right_operands: set[int] = set()
        self._found: set[int] = set()  # nodes that met a field, or a value of their own type
        self._missing: dict[int, tuple[_Node, JsonObject]] = {}
        self._mismatched: dict[int, str] = {}

    def unknown_fields(self, right: bool) -> list[tuple[_Node, JsonObject]]:
        """The tested fields on that side of a test which no item had, each with one such item."""
        return [
            miss
            for key, miss in self._missing.items()
            if key not in self._found and (key in self._right_operands) == right
        ]

    def refuse_silent_mistakes(self) -> None:
        for node, _ in self.unknown_fields(right=True):
            name = node["value"]
            raise ToolError(f"No item has a field {name}. To compare with text, write '{name}'.")
        for node, item in self.unknown_fields(right=False):
            hint = did_you_mean(node["value"], islice(item, 200))
            raise ToolError(f"No tested item has a field {node['value']}.{hint} One is {_shape(item)}.")
        for key, message in self._mismatched.items():
            if key not in self._found:
                raise ToolError(message)

    def _pay(self, steps: int = 0, size: int = 0) -> None:
        self._steps -= steps
        self._bytes -= size
        if (self._steps < 0 or self._bytes < 0) and not self._measured:
            self._measured = True
            data_size = len(encode(self._root))
            self._steps += min(5 * data_size, _MAX_STEPS)
            self._bytes += 8 * data_size
        if self._steps < 0 or self._bytes < 0:
            raise ToolError("The query builds or does too much. Filter first, and select fewer fields.")

    def visit(self, node: _Node, *args: Any, **kwargs: Any) -> Json:
        self._steps -= 1
        if self._steps < 0:
            self._pay()
        return super().visit(node, *args)

    def _built(self, node: _Node, value: Json) -> Json:
        """Paid for at its encoded size, since [@,@] is cheap to build and twice as dear to send."""
        result = self.visit(node, value)
        self._pay(size=len(encode(result)) + 1)
        return result

    def visit_multi_select_list(self, node: _Node, value: Json) -> Json:
        return None if value is None else [self._built(child, value) for child in node["children"]]

    def visit_key_val_pair(self, node: _Node, value: Json) -> Json:
        self._pay(size=len(node["value"]) + 3)
        return self._built(node["children"][0], value)

    def visit_literal(self, node: _Node, value: Json) -> Json:
        self._pay(size=len(encode(node["value"])))
        return node["value"]

    def visit_field(self, node: _Node, value: Json) -> Json:
        if id(node) in self._text_nodes:
            return self.visit_literal(node, value)
        if not isinstance(value, dict):
            if id(node) in self._right_operands:
                self._missing.setdefault(id(node), (node, {}))
            return None
        if node["value"] in value:
            self._found.add(id(node))
        elif self._testing:
            self._missing.setdefault(id(node), (node, value))
        return value.get(node["value"])

    def _operands(self, node: _Node, value: Json) -> list[Json]:
        """The two sides of a test. Asking whether a field is null is fair even if no item has it."""
        children = node["children"]
        self._right_operands.update(id(child) for child in children[1:])
        outer = self._testing
        self._testing = not any(c["type"] == "literal" and c["value"] is None for c in children)
        operands = [self.visit(child, value) for child in children]
        self._testing = outer
        return operands

    def _note_types(self, node: _Node, left: Json, right: Json) -> None:
        if left is None or right is None:
            return
        if type(left) is type(right) or _kind(left) == _kind(right):
            self._found.add(id(node))
        elif id(node) not in self._mismatched:
            nested = isinstance(left, list | dict)
            fix = "Test a field inside it, as in user.id or contains(tags[].name,'x')." if nested else _SYNTAX
            self._mismatched[id(node)] = f"The query compares {_shape(left)} with {_kind(right)}. {fix}"

    def visit_comparator(self, node: _Node, value: Json) -> Json:
        left, right = self._operands(node, value)
        self._note_types(node, left, right)
        kind = _kind(left)
        if node["value"] in ("eq", "ne") or (kind == _kind(right) and kind in ("text", "a number")):
            return self.COMPARATOR_FUNC[node["value"]](left, right)
        return None

    def visit_or_expression(self, node: _Node, value: Json) -> Json:
        # A default, as in (size || `0`), says that the field may be missing.
        outer, self._testing = self._testing, False
        result = super().visit_or_expression(node, value)
        self._testing = outer
        return result

    def visit_function_expression(self, node: _Node, value: Json) -> Json:
        name = node["value"]
        if name in _TEXT_TESTS and len(node["children"]) == 2:
            subject, wanted = arguments = self._operands(node, value)
            if subject is None or (wanted is None and isinstance(subject, str)):
                return False  # one null description should not fail a whole search
            if subject and isinstance(subject, list):
                self._note_types(node, subject[0], wanted)
                self._note_types(node, subject[-1], wanted)
        else:
            arguments = [self.visit(child, value) for child in node["children"]]
        if name != "length":
            self._pay(steps=sum(len(a) for a in arguments if isinstance(a, list | dict)))
        if name == "join" and [type(argument) for argument in arguments] == [str, list]:
            self._pay(size=len(arguments[0]) * len(arguments[1]))
        result = self._library.call_function(name, arguments)
        if isinstance(result, str) or name in ("lines", "grep", "unique", "count_by"):
            self._pay(size=len(encode(result)))
        return result

    def visit_slice(self, node: _Node, value: Json) -> Json:
        return value[slice(*node["children"])] if isinstance(value, list | str) else None

    def _project(self, node: _Node, value: Json) -> Json:
        source, each, *condition = node["children"]
        rows = self.visit(source, value)
        if isinstance(rows, str) and source["type"] == "index_expression":
            return self.visit(each, rows)  # a slice of text
        if not isinstance(rows, list):
            if value is self._root and (condition or not isinstance(value, list)):
                raise ToolError(f"The query takes items from {_kind(rows)}. The data is {_shape(value)}.")
            return None
        if condition:
            rows = [row for row in rows if _is_true(self.visit(condition[0], row))]
        return [found for row in rows if (found := self.visit(each, row)) is not None]

    visit_projection = visit_filter_projection = _project
