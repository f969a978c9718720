"""The amounts that a document states outside its items."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from ingest.readers.pages.invoice.figures import Figure
from ingest.readers.pages.invoice.roles import Role
from ingest.readers.pages.invoice.vocabulary import Label
from ingest.readers.pages.layout import Row

_TAX_CODE = re.compile(r"(?:^|[ (])([A-H])(?:$|[ )=:])")


@dataclass(frozen=True, eq=False)
class Stated:
    """An amount, with the role that its label gives it."""

    figure: Figure
    label: Label
    role: Role
    row: Row
    # A percentage in the label.
    percent: Figure | None = None
    # Whether the label is the heading of a column in a table of totals.
    is_in_table: bool = False

    @property
    def value(self) -> Decimal:
        return self.figure.value


@dataclass(frozen=True, eq=False)
class TaxRow:
    """What the document states about one tax rate."""

    rate: Figure
    label: Label
    row: Row
    amount: Figure | None = None
    base: Figure | None = None
    # The base and the tax together.
    gross: Figure | None = None

    @property
    def code(self) -> str | None:
        """The letter by which the lines of a till receipt refer to the rate."""
        found = _TAX_CODE.search(self.row.text)
        return found[1] if found else None


@dataclass(frozen=True)
class Totals:
    stated: Sequence[Stated]
    taxes: Sequence[TaxRow]
    # Whether the document says that it charges no tax.
    is_exempt: bool = False

    def with_role(self, *roles: Role) -> list[Stated]:
        return [each for each in self.stated if each.role in roles]

    @cached_property
    def possible_totals(self) -> list[Figure]:
        """The figures whose label allows them to be the total, the likeliest first."""
        roles = (Role.GROSS, Role.TOTAL, Role.DUE)
        labelled = [each.figure for role in roles for each in reversed(self.with_role(role))]
        if not labelled and self.is_exempt and not self.taxes and not self.with_role(Role.TAX):
            return [each.figure for each in reversed(self.with_role(Role.NET))]
        return labelled + [row.gross for row in self.taxes if row.gross and len(self.taxes) == 1]
