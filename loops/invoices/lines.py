"""Checks each line's arithmetic, and finds the line that explains a wrong sum."""

from collections.abc import Callable, Iterator
from decimal import Decimal

from babel.numbers import get_currency_precision

from common.values.arithmetic import Number, multiply, subtract
from common.values.codec import as_text
from loops.invoices.figures import CENT, distance, priced_amount, sum_of_lines
from loops.invoices.problems import Invoice, Line, Problem, name_line

_MAX_SUSPECTS = 3


def check_lines(invoice: Invoice) -> Iterator[Problem]:
    """Warn of each line whose amount is not quantity times price. EN 16931 allows it: the stated amount counts."""
    # Peppol allows two cents (PEPPOL-EN16931-R120). Yen and the like are rounded to whole units.
    has_cents = get_currency_precision((invoice.get("currency") or "").strip().upper()) > 0
    tolerance = 2 * CENT if has_cents else Decimal(1)
    if invoice.get("lineItems") and invoice.get("total") and sum_of_lines(invoice) is None:
        yield Problem("warning", "lineItems", "No line states an amount, so the lines do not confirm the total")
    for index, line in enumerate(invoice.get("lineItems") or ()):
        priced, amount = priced_amount(line), line.get("amount")
        if priced is not None and (amount is None or distance(priced, amount) > tolerance):
            stated = "it states no amount" if amount is None else f"its amount is {as_text(amount)}"
            message = f"Quantity and price give {priced:f} in {name_line(index, line)}, but {stated}"
            yield Problem("warning", f"lineItems.{index}.amount", message)


def blame_line(problem: Problem, invoice: Invoice, excess: Number) -> Problem:
    """Name the line that probably causes a problem, if there is one. The lines' sum is too high by `excess`."""

    def is_mispriced(line: Line) -> bool:
        priced, amount = priced_amount(line), line.get("amount")
        if priced is None or amount is None or priced == amount:
            return False
        return distance(subtract(amount, priced), excess) <= CENT

    # The likeliest explanation comes first.
    explanations: dict[str, Callable[[Line], bool]] = {
        "its amount is that far from quantity times price": is_mispriced,
        "the sum is right without it": lambda line: line.get("amount") == excess,
        "the sum is right with its sign reversed": lambda line: multiply(line.get("amount") or 0, 2) == excess,
        "it states no amount": lambda line: line.get("amount") is None,
    }
    for reason, explains in explanations.items():
        suspects = {index: line for index, line in enumerate(invoice["lineItems"]) if explains(line)}
        if 0 < len(suspects) <= _MAX_SUSPECTS:
            names = " or ".join(name_line(index, line) for index, line in suspects.items())
            field = f"lineItems.{min(suspects)}.amount" if len(suspects) == 1 else problem.field
            return problem._replace(field=field, message=f"{problem.message}. Check {names}: {reason}")
    return problem
