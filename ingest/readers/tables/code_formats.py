"""Applies number formats that show an integer as a code, such as `00000` for a postcode or `"A-"0000` for a SKU."""

import operator
import re
from typing import NamedTuple, Self

_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|.', re.DOTALL)
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)(-?[0-9]+(?:\.[0-9]+)?)\]")
_COMPARISONS = {
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq, "<>": operator.ne,
}  # fmt: skip
# Outside quotes, these characters mean that the format shows an amount, a percentage, a fraction or an exponent.
_AMOUNT_TOKENS = frozenset(".,%?@Ee")
# `[$€-407]` shows a currency, and `[$-407]` only names a language.
_CURRENCY = re.compile(r"[€£¥]|(?<!\[)\$|\[\$[^-\]]")
_PLACEHOLDERS = ("0", "#")


class _Section(NamedTuple):
    """One of a format's parts between semicolons."""

    condition: tuple[str, float] | None
    # Each digit placeholder, paired with the literal text before it. Empty if the section does not show a code.
    placeholders: list[tuple[str, str]]
    suffix: str

    def applies_to(self, number: int) -> bool:
        return not self.condition or bool(_COMPARISONS[self.condition[0]](number, self.condition[1]))

    def show(self, number: int) -> str:
        """Format a number, filling the placeholders from the right. The leftmost one takes all remaining digits."""
        digits, shown = str(number).lstrip("0"), self.suffix
        for index, (before, placeholder) in reversed(list(enumerate(self.placeholders))):
            digits, taken = (digits[:-1], digits[-1:]) if index else ("", digits)
            shown = before + (taken or placeholder.strip("#")) + shown
        return shown.strip()


class CodeFormat(NamedTuple):
    """A number format in which at least one section shows a code."""

    sections: list[_Section]

    @classmethod
    def parse(cls, code: str) -> Self | None:
        """Parse a format string. Return None if it does not show codes."""
        parts: list[list[str]] = [[]]
        for token in _TOKEN.findall(code):
            if token == ";":
                parts.append([])
            else:
                parts[-1].append(token)
        sections = list(map(_parse_section, parts))
        return cls(sections) if any(section.placeholders for section in sections) else None

    def show(self, number: int) -> str | int:
        """Return the text that a spreadsheet shows, or the number itself if that is identical or is not a code."""
        section = next((each for each in self.sections if each.applies_to(number)), None)
        if number < 0 or not section or not section.placeholders:
            return number
        return number if (shown := section.show(number)) == str(number) else shown


def _parse_section(tokens: list[str]) -> _Section:
    condition, placeholders, text = None, [], ""
    for token in tokens:
        if token in _PLACEHOLDERS:
            placeholders.append((text, token))
            text = ""
        elif found := _CONDITION.fullmatch(token):
            condition = found[1], float(found[2])
        elif token[0] not in "[_*":  # A colour, a language or padding shows no text.
            text += token.strip('"') if token[0] == '"' else token.removeprefix("\\")
    is_amount = not _AMOUNT_TOKENS.isdisjoint(tokens) or _CURRENCY.search("".join(tokens))
    # A format with a unit, such as `00 "pcs"`, shows a quantity.
    has_unit = text.startswith(" ") and text.strip()
    has_parts = any("-" in before.lstrip("-") for before, _ in placeholders[:1]) or any(
        "-" in each for each, _ in placeholders[1:]
    )
    is_code = (tokens.count("0") > 1 or has_parts) and not is_amount and not has_unit
    return _Section(condition, placeholders if is_code else [], text)
