"""Number formats that make a code of a whole number, such as `00000` for a postcode or `"A-"0000` for an article."""

import operator
import re
from typing import NamedTuple, Self

_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|.', re.DOTALL)
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)(-?[0-9]+(?:\.[0-9]+)?)\]")
_COMPARISONS = {
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq, "<>": operator.ne,
}  # fmt: skip
# Outside quotes, these make it an amount, a percentage, a fraction or a power of ten.
_OF_AMOUNTS = frozenset(".,%?@Ee")
# `[$€-407]` shows a currency, and `[$-407]` only names a language.
_CURRENCY = re.compile(r"[€£¥]|(?<!\[)\$|\[\$[^-\]]")
_PLACEHOLDERS = ("0", "#")


class _Section(NamedTuple):
    """One of a format's parts between semicolons."""

    condition: tuple[str, float] | None
    # Each placeholder with the text before it. Empty if the section shows no code.
    places: list[tuple[str, str]]
    suffix: str

    def applies_to(self, number: int) -> bool:
        return not self.condition or bool(_COMPARISONS[self.condition[0]](number, self.condition[1]))

    def show(self, number: int) -> str:
        """Fill the placeholders from the right. The first one takes the digits that are left over."""
        digits, shown = str(number).lstrip("0"), self.suffix
        for index, (before, placeholder) in reversed(list(enumerate(self.places))):
            digits, taken = (digits[:-1], digits[-1:]) if index else ("", digits)
            shown = before + (taken or placeholder.strip("#")) + shown
        return shown.strip()


class CodeFormat(NamedTuple):
    sections: list[_Section]

    @classmethod
    def parse(cls, code: str) -> Self | None:
        """Give None for a format that shows no codes."""
        parts: list[list[str]] = [[]]
        for token in _TOKEN.findall(code):
            if token == ";":
                parts.append([])
            else:
                parts[-1].append(token)
        sections = list(map(_section, parts))
        return cls(sections) if any(section.places for section in sections) else None

    def show(self, number: int) -> str | int:
        """Give the text that a spreadsheet shows, or the number itself if that is the same or is no code."""
        section = next((each for each in self.sections if each.applies_to(number)), None)
        if number < 0 or not section or not section.places:
            return number
        return number if (shown := section.show(number)) == str(number) else shown


def _section(tokens: list[str]) -> _Section:
    condition, places, text = None, [], ""
    for token in tokens:
        if token in _PLACEHOLDERS:
            places.append((text, token))
            text = ""
        elif found := _CONDITION.fullmatch(token):
            condition = found[1], float(found[2])
        elif token[0] not in "[_*":  # A colour, a language or padding shows no text.
            text += token.strip('"') if token[0] == '"' else token.removeprefix("\\")
    is_amount = not _OF_AMOUNTS.isdisjoint(tokens) or _CURRENCY.search("".join(tokens))
    # A unit follows a quantity, as in `00 "pcs"`.
    has_unit = text.startswith(" ") and text.strip()
    has_parts = any("-" in before.lstrip("-") for before, _ in places[:1]) or any("-" in each for each, _ in places[1:])
    is_code = (tokens.count("0") > 1 or has_parts) and not is_amount and not has_unit
    return _Section(condition, places if is_code else [], text)
