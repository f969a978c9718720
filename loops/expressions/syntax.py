"""Parses text into Jinja's syntax tree, with exact decimals."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

from jinja2 import Environment, TemplateSyntaxError, nodes
from jinja2.lexer import Token, TokenStream
from jinja2.parser import Parser

from common.values.limits import find_excess
from loops.expressions.errors import BadExpression

MAX_EXPRESSION_LENGTH = 4_000
# Low enough for Python's stack, wherever the engine evaluates an expression.
MAX_NESTING = 150
_LEVELS_PER_THREAD = 20
KEYWORDS = frozenset(
    ["and", "or", "not", "in", "is", "if", "else", "true", "false", "none", "null", "True", "False", "None"]
)

# Suggestions for operators from other languages, by a part of Jinja's message. Its errors carry no token or code.
_SUGGESTIONS = {"got '='": "==", "char '&'": "and", "got '|'": "or", "char '!'": "not", "char '?'": "a if b else c"}

# This turns comments off, so `{#` stays text: no definition can contain NUL.
_JINJA = Environment(comment_start_string="\0#", comment_end_string="#\0", keep_trailing_newline=True)
# Tokens that are renamed while Jinja converts the others. It would make binary floats, and normalize line ends.
_RENAMED_TOKENS = {"float": "decimal", "data": "verbatim"}


class _DeepParser(Parser):
    """Parses up to `MAX_NESTING` levels of brackets.

    Jinja takes 14 calls for each level, and Python allows a thread 1,000. So deep levels get a thread of their own.
    """

    _level = 0

    def parse_expression(self, with_condexpr: bool = True) -> nodes.Expr:
        if self._level > MAX_NESTING:
            raise RecursionError
        self._level += 1
        if self._level % _LEVELS_PER_THREAD:
            parsed = super().parse_expression(with_condexpr)
        else:
            with ThreadPoolExecutor(1) as thread:
                parsed = thread.submit(super().parse_expression, with_condexpr).result()
        self._level -= 1
        return parsed


def raw_tokens(text: str) -> Iterator[tuple[int, str, str]]:
    """Yield (line, kind, text) for each token exactly as it is written, without any checks."""
    line_ends = iter(re.findall(r"\r\n?|\n", text))
    for line, kind, value in _JINJA.lex(text):
        yield line, kind, re.sub("\n", lambda _: next(line_ends), value)


def has_expression(text: str) -> bool:
    return "{{" in text or "{%" in text


def parse(text: str) -> list[nodes.Expr]:
    """Parse text into its parts: the expressions, and the `TemplateData` between them."""
    parser = _DeepParser(_JINJA, "")
    try:
        parser.stream = TokenStream(_tokens(text), None, None)
        [output] = parser.parse().body
    except TemplateSyntaxError as error:
        raise BadExpression(f"Syntax error: {error.message}{_suggestion(error.message or '')}") from None
    assert isinstance(output, nodes.Output)
    if any(isinstance(part, nodes.Tuple) for part in output.nodes):
        raise BadExpression("A comma separates values: write a number with a point, as in 1.19, and an array in [ ]")
    return output.nodes


def has_text_outside_braces(text: str) -> bool:
    """Return whether there is anything outside the braces, as in `{{ a }} > 5`, which makes the result text."""
    try:
        return has_expression(text) and len(parse(text.strip())) > 1
    except (BadExpression, RecursionError):
        return False


def _suggestion(message: str) -> str:
    return next((f"; did you mean `{right}`?" for wrong, right in _SUGGESTIONS.items() if wrong in message), "")


def _tokens(text: str) -> Iterator[Token]:
    """Yield the tokens for Jinja's parser, with Decimals in place of floats."""
    for token in _JINJA.lexer.wrap(_checked_tokens(text)):
        if token.type == "decimal":
            yield Token(token.lineno, "float", Decimal(token.value))  # type: ignore[arg-type]
        elif token.type == "verbatim":
            yield Token(token.lineno, "data", token.value)
        elif token.type == "string" and any(c == "\0" or "\ud800" <= c <= "\udfff" for c in token.value):
            raise BadExpression("Text cannot contain NUL or half of a surrogate pair")
        else:
            yield token


def _checked_tokens(text: str) -> Iterator[tuple[int, str, str]]:
    """Yield the raw tokens, and refuse statements, whitespace control and what exceeds the limits."""
    length = 0
    for line, kind, value in raw_tokens(text):
        if kind in ("block_begin", "raw_begin"):
            raise BadExpression("Statements ({% ... %}) are not allowed")
        if kind in ("variable_begin", "variable_end") and value not in ("{{", "}}"):
            raise BadExpression(f"{value.strip()} is not allowed; before a sign, leave a space, as in {{{{ -1.5 }}}}")
        length = 0 if kind in ("data", "variable_begin", "variable_end") else length + len(value)
        if length > MAX_EXPRESSION_LENGTH:
            raise BadExpression(f"An expression can have at most {MAX_EXPRESSION_LENGTH:,} characters")
        if kind in ("float", "integer"):
            value = _checked_number(value)
        yield line, _RENAMED_TOKENS.get(kind, kind), value.replace("\r", r"\r") if kind == "string" else value


def _checked_number(literal: str) -> str:
    literal = literal.replace("_", "")
    if literal[:2].lower() in ("0x", "0o", "0b"):
        raise BadExpression("Numbers must be written in decimal")
    if excess := find_excess(literal.encode()):
        raise BadExpression(f"The expression {excess.cause}")
    return literal
