"""Compiles Jinja's syntax tree into closures. A kind of syntax node that has no `compile_` method is refused."""

from collections.abc import Callable
from functools import reduce
from itertools import takewhile
from operator import getitem
from typing import Any

from jinja2 import nodes

from common.values.arithmetic import negate
from common.values.codec import as_text, describe
from common.values.limits import MAX_VALUE_BYTES
from common.values.paths import MISSING, find
from loops.expressions import calls, paths
from loops.expressions.errors import BadExpression, ExpressionError
from loops.expressions.operators import CALCULATIONS, COMPARISONS, require_integer, require_number
from loops.expressions.predicates import PRESENCE
from loops.expressions.sizes import check_size, join_text, measure
from loops.expressions.syntax import MAX_NESTING

Scope = dict[str, Any]
Evaluate = Callable[[Scope], Any]
# A name, and the key after it if that is a literal.
Reference = tuple[str, str | None]
# A name, and the literal keys and indexes after it, such as ("review", "payload", "total").
Path = tuple[str | int, ...]


def constant(value: Any) -> Evaluate:
    return lambda scope: value


def array_of(members: list[Evaluate]) -> Evaluate:
    """Build a closure that evaluates an array, within the size limit."""

    def build(scope: Scope) -> list[Any]:
        array, size = [], 0
        for member in members:
            array.append(value := member(scope))
            size = measure((value,), size)
        return array

    return build


def object_of(members: list[tuple[str | Evaluate, Evaluate]]) -> Evaluate:
    """Build a closure that evaluates an object, within the size limit."""

    def build(scope: Scope) -> dict[str, Any]:
        result, size = {}, 0
        for key, member in members:
            if not isinstance(key, str):
                key = _object_key(key(scope))
                size += len(key)
            result[key] = value = member(scope)
            if type(value) is dict or type(value) is list:
                size = measure((value,), size)
            elif (size := size + (len(value) if type(value) is str else 2)) > MAX_VALUE_BYTES:
                check_size(size)
        return result

    return build


def _object_key(value: Any) -> str:
    return value if type(value) is str else as_text(require_number(value, "A key that is not text"))


class Compiler:
    """Compiles expressions, and collects the names and paths that they read.

    `in_key` says that the result is a Store key, in whose text null is an error.
    """

    def __init__(self, locale: str | None, in_key: bool) -> None:
        self.locale, self.in_key = locale, in_key
        self.references: set[Reference] = set()
        self.paths: set[Path] = set()
        self._nesting = 0

    def compile(self, node: nodes.Node, optional: bool = False) -> Evaluate:
        """Compile an expression. With `optional`, a missing path gives MISSING, which also passes through filters."""
        self._nesting += 1
        if self._nesting > MAX_NESTING:
            raise RecursionError
        if isinstance(node, nodes.Getitem) and _is_slice(node):
            compiled = self._slice(node, optional)
        elif isinstance(node, nodes.Name | nodes.Getattr | nodes.Getitem):
            compiled = self._path(node, optional)
        elif isinstance(node, nodes.Filter | nodes.Test):
            compiled = self._call(node, optional)
        elif method := getattr(self, f"compile_{type(node).__name__.lower()}", None):
            compiled = method(node)
        elif isinstance(node, nodes.Call):
            raise BadExpression("Calls are not allowed; use a filter, as in {{ name | upper }}")
        else:
            raise BadExpression(f"{type(node).__name__} is not allowed in an expression")
        self._nesting -= 1
        return compiled

    def text(self, parts: list[nodes.Expr]) -> Evaluate:
        """Compile parts whose values are joined as text."""
        members, in_key = array_of([self.compile(part) for part in parts]), self.in_key
        return lambda scope: join_text(members(scope), in_key=in_key)

    def _path(self, node: nodes.Expr, optional: bool) -> Evaluate:
        keys: list[nodes.Expr] = []
        while isinstance(node, nodes.Getattr | nodes.Getitem) and not _is_slice(node):
            keys.insert(0, nodes.Const(node.attr) if isinstance(node, nodes.Getattr) else node.arg)
            node = node.node
        if not isinstance(node, nodes.Name):
            return self._general_path(self.compile(node, optional), keys, "(…)", optional)
        if node.name == "null":
            return self._general_path(constant(None), keys, "null", optional)
        names = [key.value if isinstance(key, nodes.Const) and isinstance(key.value, str) else None for key in keys]
        self.references.add((node.name, names[0] if names else None))
        self.paths.add((node.name, *(key.as_const() for key in takewhile(_is_literal_key, keys))))
        if node.name == "run" and (not names or names[0] in (None, "findings")):
            return self._general_path(_run_snapshot, keys, "run", optional)
        if optional and None not in names:
            path = (node.name, *names)
            return lambda scope: find(scope, path)
        general = self._general_path(lambda scope: scope, [nodes.Const(node.name), *keys], "", optional)
        return general if None in names else _path_of_names((node.name, *names), general)

    def _general_path(self, root: Evaluate, keys: list[nodes.Expr], label: str, optional: bool) -> Evaluate:
        """Compile a path whose keys may be computed. `label` names its root in error messages."""
        indexes = [self.compile(key) for key in keys]

        def read(scope: Scope) -> Any:
            start, path = root(scope), [index(scope) for index in indexes]
            value = find(start, list(map(paths.require_key, path)))
            return paths.require(start, path, label) if value is MISSING and not optional else value

        return read

    def _call(self, node: nodes.Filter | nodes.Test, optional: bool) -> Evaluate:
        function, positional, keywords = calls.resolve(node, self.locale, self.in_key)
        takes_missing = node.name in (PRESENCE if isinstance(node, nodes.Test) else ("default",))
        assert node.node is not None
        subject = self.compile(node.node, optional or takes_missing)
        if node.name == "default" and (positional or keywords):
            # The fallback is evaluated only when it is needed, because it may be a missing path too.
            fallback = self.compile(next(iter([*positional, *keywords.values()])), optional)
            return lambda scope: fallback(scope) if (value := subject(scope)) is None or value is MISSING else value
        arguments = [self.compile(argument) for argument in positional]
        named = {name: self.compile(argument) for name, argument in keywords.items()}
        if not (arguments or named or optional):
            return lambda scope: function(subject(scope))

        def call(scope: Scope) -> Any:
            value = subject(scope)
            if value is MISSING and not takes_missing:
                return value
            return function(value, *[each(scope) for each in arguments], **{k: v(scope) for k, v in named.items()})

        return call

    def compile_const(self, node: nodes.Const) -> Evaluate:
        return constant(node.value)

    def compile_templatedata(self, node: nodes.TemplateData) -> Evaluate:
        return constant(node.data)

    def compile_list(self, node: nodes.List | nodes.Tuple) -> Evaluate:
        return array_of([self.compile(member) for member in node.items])

    compile_tuple = compile_list

    def compile_dict(self, node: nodes.Dict) -> Evaluate:
        return object_of([(self.compile(pair.key), self.compile(pair.value)) for pair in node.items])

    def compile_concat(self, node: nodes.Concat) -> Evaluate:
        return self.text(node.nodes)

    def _slice(self, node: nodes.Getitem, optional: bool) -> Evaluate:
        assert isinstance(node.arg, nodes.Slice)
        subject = self.compile(node.node, optional)
        bounds = [self.compile(bound or nodes.Const(None)) for bound in (node.arg.start, node.arg.stop, node.arg.step)]

        def cut(scope: Scope) -> Any:
            value, limits = subject(scope), [bound(scope) for bound in bounds]
            if optional and (value is MISSING or value is None):
                return MISSING
            if type(value) not in (str, list) or limits[2] == 0:
                raise ExpressionError(f"Cannot take this slice of {describe(value)}")
            return value[slice(*(None if limit is None else require_integer(limit, "A slice") for limit in limits))]

        return cut

    def compile_add(self, node: nodes.BinExpr) -> Evaluate:
        left, right, calculate = self.compile(node.left), self.compile(node.right), CALCULATIONS[node.operator]
        return lambda scope: calculate(left(scope), right(scope))

    compile_sub = compile_mul = compile_div = compile_floordiv = compile_mod = compile_pow = compile_add

    def compile_neg(self, node: nodes.Neg) -> Evaluate:
        operand = self.compile(node.node)
        return lambda scope: negate(require_number(operand(scope), "'-'"))

    def compile_pos(self, node: nodes.Pos) -> Evaluate:
        operand = self.compile(node.node)
        return lambda scope: require_number(operand(scope), "'+'")

    def compile_not(self, node: nodes.Not) -> Evaluate:
        operand = self.compile(node.node)
        return lambda scope: not operand(scope)

    def compile_and(self, node: nodes.And) -> Evaluate:
        left, right = self.compile(node.left), self.compile(node.right)
        return lambda scope: left(scope) and right(scope)

    def compile_or(self, node: nodes.Or) -> Evaluate:
        left, right = self.compile(node.left), self.compile(node.right)
        return lambda scope: left(scope) or right(scope)

    def compile_condexpr(self, node: nodes.CondExpr) -> Evaluate:
        test, then = self.compile(node.test), self.compile(node.expr1)
        otherwise = self.compile(node.expr2 or nodes.Const(None))
        return lambda scope: then(scope) if test(scope) else otherwise(scope)

    def compile_compare(self, node: nodes.Compare) -> Evaluate:
        first = self.compile(node.expr)
        chain = [(COMPARISONS[operand.op], self.compile(operand.expr)) for operand in node.ops]
        if len(chain) == 1:
            [(only, second)] = chain
            return lambda scope: only(first(scope), second(scope))

        def compare(scope: Scope) -> bool:
            left = first(scope)
            for comparison, operand in chain:
                if not comparison(left, right := operand(scope)):
                    return False
                left = right
            return True

        return compare


def _is_literal_key(key: nodes.Expr) -> bool:
    return isinstance(key, nodes.Const) and type(key.value) in (str, int)


def _is_slice(node: nodes.Node) -> bool:
    return isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Slice)


def _path_of_names(names: tuple[Any, ...], general: Evaluate) -> Evaluate:
    """Compile the fast form of a path that has only literal text keys. This is the hottest code in a run.

    Only an object accepts a text subscript. Anything else raises, and `general` then reports the error.
    """
    node, part, field, inner, *_ = (*names, None, None, None)

    def read(scope: Scope) -> Any:
        try:
            # A loop over the names would take twice as long.
            value = scope[node][part]
            return value if field is None else value[field] if inner is None else value[field][inner]
        except (KeyError, TypeError):
            return general(scope)

    def read_any(scope: Scope) -> Any:
        try:
            return reduce(getitem, names, scope)
        except (KeyError, TypeError):
            return general(scope)

    return read if 2 <= len(names) <= 4 else read_any


def _run_snapshot(scope: Scope) -> dict[str, Any]:
    """Return `run` with a copy of its findings, so that a computed value does not change when more are added."""
    return {**scope["run"], "findings": list(scope["run"]["findings"])}
