"""Writes the common kinds of expression as Python source, which runs without a closure call for each part.

The source gives the same value as the closures, or raises. It explains no error, so whoever runs it must then evaluate
the closures. No text of a pipeline goes into the source: each key and constant is a name in `namespace`.
"""

from collections.abc import Callable, Collection, Iterable
from functools import partial
from typing import Any, TypeVar

from jinja2 import nodes

from loops.expressions import calls, syntax
from loops.expressions.compiler import Compiler, Evaluate
from loops.expressions.operators import CALCULATIONS, COMPARISONS
from loops.expressions.predicates import PRESENCE
from loops.expressions.sizes import join_text, measure
from loops.expressions.values import ValueCompiler, is_constant

Members = TypeVar("Members", list[Any], dict[str, Any])

# Python's parser limits nesting. And an array or object is measured only once it is built, so it must have few members.
_MAX_DEPTH, _MAX_MEMBERS = 20, 20


class Inliner:
    """Writes the expressions of one function, which has the variable `scope`."""

    def __init__(self, locale: str | None, changing: Collection[str] = ()) -> None:
        self.namespace: dict[str, Any] = {}
        # The function's variables, by the path whose value they hold.
        self.variables: dict[tuple[str, ...], str] = {}
        # Whether the source may look one of the `changing` names up in `scope`, instead of in a variable.
        self.needs_current_scope = False
        self._locale, self._changing, self._in_key = locale, changing, False

    def constant(self, value: Any) -> str:
        name = f"c{len(self.namespace)}"
        self.namespace[name] = value
        return name

    def call(self, function: Callable[..., Any], *arguments: str) -> str:
        return f"{self.constant(function)}({', '.join(arguments)})"

    def define(self, parameters: str, lines: Iterable[str]) -> Callable[..., Any]:
        """Compile the function."""
        exec("\n    ".join([f"def function({parameters}):", *lines]), self.namespace)
        return self.namespace["function"]

    def value(self, value: Any, in_key: bool = False, depth: int = 0) -> str:
        """Write a config value, as `ValueCompiler` would compile it."""
        self._in_key = in_key
        if is_constant(value):
            return self.constant(value)
        members = syntax.parse(value) if isinstance(value, str) else value
        if len(members) > _MAX_MEMBERS or depth > _MAX_DEPTH:
            return self._closure(ValueCompiler(self._locale, in_key).compile(value))
        if isinstance(value, dict):
            pairs = (f"{self.constant(key)}: {self.value(each, in_key, depth + 1)}" for key, each in value.items())
            return self.call(_measured, f"{{{', '.join(pairs)}}}")
        if isinstance(value, list):
            return self.call(_measured, f"[{', '.join(self.value(each, in_key, depth + 1) for each in value)}]")
        is_one_expression = len(members) == 1 and not isinstance(members[0], nodes.TemplateData)
        return self._expression(members[0] if is_one_expression else nodes.Concat(members), depth)

    def _expression(self, node: nodes.Expr, depth: int) -> str:
        source = self._inline(node, partial(self._expression, depth=depth + 1)) if depth <= _MAX_DEPTH else None
        return source or self._closure(Compiler(self._locale, self._in_key).compile(node))

    def _inline(self, node: nodes.Expr, part: Callable[[nodes.Expr], str]) -> str | None:
        """Write one kind of syntax node, or return None if it is left to a closure."""
        match node:
            case nodes.Const(value=value) | nodes.TemplateData(data=value):
                return self.constant(value)
            case nodes.Name() | nodes.Getattr() | nodes.Getitem():
                return self._path(node)
            case nodes.And() | nodes.Or():
                return f"({part(node.left)} {node.operator} {part(node.right)})"
            case nodes.BinExpr():
                return self.call(CALCULATIONS[node.operator], part(node.left), part(node.right))
            case nodes.Not():
                return f"(not {part(node.node)})"
            case nodes.CondExpr():
                return f"({part(node.expr1)} if {part(node.test)} else {part(node.expr2 or nodes.Const(None))})"
            case nodes.Compare(ops=[only]):
                return self.call(COMPARISONS[only.op], part(node.expr), part(only.expr))
            case nodes.Concat() if len(node.nodes) <= _MAX_MEMBERS:
                parts = self.call(_measured, f"[{', '.join(map(part, node.nodes))}]")
                return self.call(join_text, parts, f"in_key={self._in_key}")
            # The others take a missing path.
            case nodes.Filter() | nodes.Test() if node.node and node.name not in ("default", *PRESENCE):
                function, arguments, named = calls.resolve(node, self._locale, self._in_key)
                keywords = (f"**{{{self.constant(name)}: {part(each)}}}" for name, each in named.items())
                return self.call(function, *map(part, [node.node, *arguments]), *keywords)
        return None

    def _path(self, node: nodes.Expr) -> str | None:
        """Write a path of literal text keys. Only an object accepts those, so any other value raises."""
        keys: list[Any] = []
        while isinstance(node, nodes.Getattr | nodes.Getitem):
            keys.insert(0, node.attr if isinstance(node, nodes.Getattr) else getattr(node.arg, "value", None))
            node = node.node
        if not isinstance(node, nodes.Name) or node.name in ("null", "run") or not all(type(k) is str for k in keys):
            return None
        path = (node.name, *keys)
        known = max((start for start in self.variables if path[: len(start)] == start), key=len, default=())
        self.needs_current_scope |= not known and node.name in self._changing
        return self.variables.get(known, "scope") + "".join(f"[{self.constant(key)}]" for key in path[len(known) :])

    def _closure(self, evaluate: Evaluate) -> str:
        self.needs_current_scope = True
        return self.call(evaluate, "scope")


def inline_function(value: Any, locale: str | None, in_key: bool, closure: Evaluate) -> Evaluate:
    """Build a faster function for a config value. If that raises, it leaves the error to the value's `closure`."""
    code = Inliner(locale)
    lines = [
        f"try: return {code.value(value, in_key)}",
        "except Exception: pass",
        f"return {code.call(closure, 'scope')}",
    ]
    return code.define("scope", lines)


def _measured(members: Members) -> Members:
    measure(members.values() if type(members) is dict else members)
    return members
