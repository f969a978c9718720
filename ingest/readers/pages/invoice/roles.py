"""Decides from its label what a figure is: in the totals, or under a column's heading."""

import re
from enum import Enum, auto

from ingest.readers.pages.invoice.currency_marks import CURRENCY_MARK
from ingest.readers.pages.invoice.vocabulary import Label, Tag


class Role(Enum):
    """What a figure is."""

    # A total or an amount whose label does not say whether it includes tax.
    TOTAL = auto()
    SUBTOTAL = auto()
    NET = auto()
    GROSS = auto()
    CARRIED = auto()
    # Tax, or under a heading that says only `VAT`, perhaps its rate.
    TAX = auto()
    DISCOUNT = auto()
    CHARGE = auto()
    ROUNDING = auto()
    PAID = auto()
    WITHHELD = auto()
    # What was still owed from earlier invoices.
    OLD_BALANCE = auto()
    CHANGE = auto()
    DUE = auto()
    ASIDE = auto()
    UNKNOWN = auto()
    # Only of columns.
    POSITION = auto()
    SKU = auto()
    DESCRIPTION = auto()
    DATE = auto()
    QUANTITY = auto()
    UNIT = auto()
    PRICE = auto()
    PER = auto()
    TAX_RATE = auto()
    TAX_AMOUNT = auto()


SUM_ROLES = frozenset([Role.TOTAL, Role.SUBTOTAL, Role.NET, Role.GROSS])
ADJUSTMENT_ROLES = frozenset([Role.DISCOUNT, Role.CHARGE])
TAX_ROLES = frozenset([Role.TAX, Role.TAX_RATE, Role.TAX_AMOUNT])
_PAYMENT_ROLES = frozenset([Role.PAID, Role.WITHHELD, Role.OLD_BALANCE, Role.CHANGE, Role.DUE])
# A row with one of these roles is no item. One with a discount or a charge may be.
ROLES_OF_TOTALS = SUM_ROLES | _PAYMENT_ROLES | {Role.TAX, Role.CARRIED, Role.ROUNDING}

# In these tables the first tag that a label has decides.
_OVERRIDING_ROLES = {
    Tag.ASIDE: Role.ASIDE,
    Tag.TAX_ID: Role.ASIDE,
    Tag.CARRIED: Role.CARRIED,
    Tag.PRECEDING: Role.UNKNOWN,
    Tag.ROUNDING: Role.ROUNDING,
    Tag.CHANGE: Role.CHANGE,
    Tag.WITHHELD: Role.WITHHELD,
}
_SUM_ROLES = {
    Tag.DUE: Role.DUE,
    Tag.PAID: Role.PAID,
    Tag.BASE: Role.NET,
    Tag.NET: Role.NET,
    Tag.SUBTOTAL: Role.SUBTOTAL,
    Tag.GROSS: Role.GROSS,
    Tag.TOTAL: Role.TOTAL,
    Tag.AMOUNT: Role.TOTAL,
}
_TEXT_COLUMNS = {
    Tag.DATE: Role.DATE,
    Tag.SKU: Role.SKU,
    Tag.POSITION: Role.POSITION,
    Tag.DESCRIPTION: Role.DESCRIPTION,
    Tag.UNIT: Role.UNIT,
    Tag.PER: Role.PER,
    Tag.NUMBER: Role.POSITION,
    Tag.PERCENT: Role.TAX_RATE,
}
_SUM_TAGS = (Tag.TOTAL, Tag.SUBTOTAL, Tag.AMOUNT, Tag.NET, Tag.GROSS, Tag.BASE, Tag.DUE)
_QUALIFIERS = (Tag.AFTER, Tag.WITH, Tag.WITHOUT)
_ONLY_CURRENCY = re.compile(rf"\W*{CURRENCY_MARK}\W*")


def role_in_totals(label: Label) -> Role:
    """Return the role of a figure that has this label beside it."""
    if label.has(Tag.PRECEDING) and label.has(Tag.DUE):
        return Role.OLD_BALANCE
    if role := _first_role(label, _OVERRIDING_ROLES):
        return role
    if label.has(Tag.QUANTITY) and not label.has(Tag.TAX, Tag.DISCOUNT, Tag.CHARGE, Tag.DUE):
        return Role.ASIDE
    if label.has(Tag.DISCOUNT, Tag.CHARGE) and not _is_qualified_sum(label) and not _is_tax_on_charge(label):
        return Role.DISCOUNT if label.has(Tag.DISCOUNT) else Role.CHARGE
    if label.has(Tag.TAX) and not label.has(Tag.DISCOUNT):
        return _role_with_tax(label)
    if label.has(Tag.PRICE) and not label.has(Tag.TOTAL, Tag.SUBTOTAL, Tag.AMOUNT, Tag.DUE):
        return Role.UNKNOWN
    return _first_role(label, _SUM_ROLES) or Role.UNKNOWN


def role_of_column(label: Label) -> Role:
    """Return the role of the figures under this heading."""
    if _ONLY_CURRENCY.fullmatch(label.text):
        return Role.TOTAL
    is_mostly_unknown = label.unknown_words > len(label.terms) + 1 and not label.has(Tag.DESCRIPTION)
    if is_mostly_unknown or label.has_only(Tag.BUYER, Tag.SELLER):
        return Role.UNKNOWN
    if _is_price(label) and not (label.has(Tag.DISCOUNT) and not label.has(*_QUALIFIERS)):
        return Role.PRICE
    if label.has(Tag.QUANTITY):
        return Role.QUANTITY
    role = role_in_totals(label)
    if role is Role.TAX and re.search(r"[0-9] ?%", label.text):
        return Role.TAX_AMOUNT
    if role is Role.TAX and label.has(Tag.PERCENT, Tag.RATE, Tag.SKU):
        return Role.TAX_RATE
    if role is Role.TAX and label.has(Tag.AMOUNT, Tag.TOTAL, Tag.CONTAINED):
        return Role.TAX_AMOUNT
    if role is Role.TAX and label.has(Tag.WITH):
        return Role.GROSS
    if role is Role.UNKNOWN or label.has(Tag.DATE) or (label.has(Tag.DESCRIPTION) and role not in SUM_ROLES):
        return _first_role(label, _TEXT_COLUMNS) or Role.UNKNOWN
    return role


def _is_price(label: Label) -> bool:
    if label.has(Tag.PRICE):
        return not label.has(Tag.TOTAL, Tag.SUBTOTAL)
    if label.has(Tag.TAX) and not label.has(*_QUALIFIERS):
        return False
    # `Rate` and `Amount per unit`. A column of tax rates may be headed `Rate` too, which its percent signs show.
    return (label.has(Tag.RATE) and not label.has(Tag.PERCENT)) or (
        label.has(Tag.AMOUNT, Tag.NET) and label.has(Tag.UNIT)
    )


def _is_qualified_sum(label: Label) -> bool:
    """Return whether the label is like `Total after discount`, and not like `Total discount (incl. VAT)`."""
    first = next(index for index, term in enumerate(label.terms) if term & {Tag.DISCOUNT, Tag.CHARGE})
    leading = frozenset().union(*label.terms[:first])
    return (
        not leading.isdisjoint(_SUM_TAGS)
        and not label.tags.isdisjoint(_QUALIFIERS)
        and (not leading.isdisjoint(_QUALIFIERS) or Tag.AFTER in label.tags)
    )


def _is_tax_on_charge(label: Label) -> bool:
    """Return whether the label is like `VAT on shipping`, and not like `Shipping (VAT 20%)`."""
    return label.starts_with(Tag.TAX) or (label.has(Tag.TAX) and not label.has(Tag.PERCENT, *_QUALIFIERS))


def _role_with_tax(label: Label) -> Role:
    """Tell tax from the sums with and without it."""
    if label.has(Tag.WITHOUT, Tag.BASE) or (label.starts_with(Tag.NET) and not label.has(Tag.WITH)):
        return Role.NET
    # `Total incl. VAT` and `Total (VAT included)` are sums. `Incl. VAT` and `Total includes VAT of` give the tax.
    includes = label.has(Tag.WITH, Tag.CONTAINED, Tag.AFTER)
    is_sum = label.starts_with(*_SUM_TAGS, Tag.INVOICE, Tag.PRICE) and label.has(*_SUM_TAGS, Tag.PRICE)
    ends_with_tax = label.terms[-1] & {Tag.TAX, Tag.DATED, Tag.PERCENT}
    gives_tax = ends_with_tax and any(Tag.CONTAINED in term for term in label.terms[:-1])
    if label.has(Tag.GROSS) or (includes and is_sum and not gives_tax):
        return Role.DUE if label.has(Tag.DUE) else Role.SUBTOTAL if label.has(Tag.SUBTOTAL) else Role.GROSS
    return Role.SUBTOTAL if label.has(Tag.SUBTOTAL) and not label.starts_with(Tag.TAX) else Role.TAX


def _first_role(label: Label, roles: dict[Tag, Role]) -> Role | None:
    return next((role for tag, role in roles.items() if tag in label.tags), None)
