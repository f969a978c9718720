"""The complete check of an invoice, as the validation node runs it."""

from typing import Any

from loops.invoices.lines import check_lines
from loops.invoices.payment import check_payment
from loops.invoices.problems import Problem
from loops.invoices.shape import check_shape
from loops.invoices.sums import check_sums

MAX_PROBLEMS = 1_000


def check_invoice(value: Any) -> list[Problem]:
    """List what is wrong with an invoice. Its figures are checked only if its shape is right."""
    problems = list(check_shape(value))
    if not problems:
        try:
            problems = [*check_sums(value), *check_payment(value), *check_lines(value)]
        except ArithmeticError:
            problems = [Problem("error", None, "The invoice's figures have too many digits to be added up")]
    problems.sort(key=lambda problem: problem.severity != "error")
    if left_out := problems[MAX_PROBLEMS:]:
        return [*problems[:MAX_PROBLEMS], Problem(left_out[0].severity, None, f"There are {len(left_out):,} more")]
    return problems
