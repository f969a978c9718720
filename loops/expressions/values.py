"""Compiles a config value: any JSON, with expressions in its strings."""

from typing import Any, NamedTuple

from jinja2 import nodes

from common.values.arithmetic import explain
from common.values.codec import shorten
from loops.expressions import syntax
from loops.expressions.compiler import Compiler, Evaluate, Path, Reference, Scope, array_of, constant, object_of
from loops.expressions.errors import BadExpression, ExpressionError
from loops.expressions.locales import Unreadable


class Lookup(NamedTuple):
    """One path that a config value reads."""

    path: Path
    # Where the text is within the config value, such as ("total",) in {total: "{{ ... }}"}.
    place: Path
    text: str
    # The text is this path and nothing else, so its value is passed on unchanged.
    is_plain: bool


class ValueCompiler:
    """Compiles config values, and collects what their expressions read and the errors in them."""

    def __init__(self, locale: str | None = None, in_key: bool = False) -> None:
        self.locale, self.in_key = locale, in_key
        self.references: set[Reference] = set()
        self.lookups: list[Lookup] = []
        self.faults: list[str] = []

    def compile(self, value: Any, place: Path = ()) -> Evaluate:
        """Compile a value. An invalid expression is added to `faults`, and evaluates to null."""
        if is_constant(value):
            return constant(value)
        if isinstance(value, list):
            return array_of([self.compile(member, (*place, index)) for index, member in enumerate(value)])
        if isinstance(value, dict):
            return object_of([(key, self.compile(member, (*place, key))) for key, member in value.items()])
        try:
            return _with_source_in_errors(self._text(value, place), value)
        except BadExpression as error:
            self.faults.append(_quote_source(value, str(error)))
        except RecursionError:
            self.faults.append(_quote_source(value, "The expression is nested too deeply"))
        return constant(None)

    def _text(self, text: str, place: Path) -> Evaluate:
        parts, compiler = syntax.parse(text), Compiler(self.locale, self.in_key)
        is_one_expression = len(parts) == 1 and not isinstance(parts[0], nodes.TemplateData)
        compiled = compiler.compile(parts[0]) if is_one_expression else compiler.text(parts)
        self.references |= compiler.references
        is_plain = is_one_expression and _is_plain_path(parts[0])
        self.lookups += (Lookup(path, place, text, is_plain) for path in compiler.paths)
        return compiled


def _is_plain_path(node: nodes.Node) -> bool:
    while isinstance(node, nodes.Getattr) or (isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Const)):
        node = node.node
    return isinstance(node, nodes.Name)


def is_constant(value: Any) -> bool:
    """Return whether a value has no expression at any depth."""
    if isinstance(value, list | dict):
        return all(map(is_constant, value.values() if isinstance(value, dict) else value))
    return not (isinstance(value, str) and syntax.has_expression(value))


def _quote_source(text: str, message: str) -> str:
    return f"{message.removesuffix('.')} (in {shorten(' '.join(text.split()), 200)})"


def _with_source_in_errors(evaluate: Evaluate, text: str) -> Evaluate:
    """Wrap a closure so that its errors become ExpressionErrors that quote the expression."""

    def explained(scope: Scope) -> Any:
        try:
            return evaluate(scope)
        except ExpressionError as error:
            raise type(error)(_quote_source(text, str(error))) from None
        except Unreadable as error:
            raise ExpressionError(_quote_source(text, str(error))) from None
        except ArithmeticError as error:
            raise ExpressionError(_quote_source(text, explain(error))) from None

    return explained
