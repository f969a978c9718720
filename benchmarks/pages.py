"""How well and how fast generated invoices are read: `python -m benchmarks.pages [text] [scans] [damaged]`.

The PDFs and scans go through the child process, as an upload does. CPU time includes that process.
"""

import os
import sys
from collections.abc import Iterable
from random import Random

from ingest.readers.pages.invoice.reader import read_invoice
from ingest.readers.pages.sources.child import read_pages
from ingest.readers.reading import Notes
from tests.support.invoice_pages import GeneratedInvoice, generate
from tests.support.invoice_pages.scoring import has_exact_lines, header_fields, wrong_amounts

# The tests use lower seeds.
FIRST_SEED = 10_000


def score(name: str, files: Iterable[tuple[GeneratedInvoice, bytes]]) -> int:
    """Print the shares of what is read right, and return how many readings are proved with a wrong amount."""
    fields, lines, proofs, wrongly_proved, pages, seconds = [], [], [], 0, 0, 0.0
    for invoice, content in files:
        start = sum(os.times()[:4])
        reading = read_invoice(read_pages(content), invoice.traits.locale, Notes())
        seconds, pages = seconds + sum(os.times()[:4]) - start, pages + invoice.page_count
        fields += map(bool, header_fields(invoice, reading.payload).values())
        lines.append(has_exact_lines(invoice, reading.payload))
        proofs.append(reading.metadata["proved"])
        if proofs[-1] and (wrong := wrong_amounts(invoice, reading.payload)):
            wrongly_proved += 1
            print(f"  Seed {invoice.seed} has wrong {', '.join(wrong)}")
    header, exact, proved = (f"{sum(each) / len(each):.1%}" for each in (fields, lines, proofs))
    print(
        f"{name}: {len(proofs)} invoices, header fields {header}, lines {exact}, proved {proved},"
        f" wrongly proved {wrongly_proved}, {seconds / pages:.2f} s of CPU a page"
    )
    return wrongly_proved


def text() -> int:
    invoices = map(generate, range(FIRST_SEED, FIRST_SEED + 300))
    return score("Text layer", ((each, each.pdf()) for each in invoices))


def scans() -> int:
    random = Random(0)
    invoices = (generate(seed, item_count=random.randint(1, 8)) for seed in range(FIRST_SEED, FIRST_SEED + 40))
    return score(
        "Scans", ((each, each.scan("TIFF", random.uniform(-3, 3), random.randrange(4), 0.3)) for each in invoices)
    )


def damaged() -> int:
    """Change a digit or remove a row, and count the readings that are proved with a wrong amount all the same."""
    count = wrongly_proved = 0
    for invoice in map(generate, range(FIRST_SEED, FIRST_SEED + 500)):
        for each in [*map(invoice.with_digit_changed, range(4)), *map(invoice.with_row_removed, range(2))]:
            reading = read_invoice(each.pages(), invoice.traits.locale, Notes())
            count += 1
            if reading.metadata["proved"] and (wrong := wrong_amounts(invoice, reading.payload)):
                wrongly_proved += 1
                print(f"  Seed {invoice.seed} has wrong {', '.join(wrong)}: {each.damage}")
    print(f"Damaged: {count:,} invoices, wrongly proved {wrongly_proved}")
    return wrongly_proved


if __name__ == "__main__":
    parts = {part.__name__: part for part in (text, scans, damaged)}
    sys.exit(1 if sum(parts[name]() for name in sys.argv[1:] or parts) else 0)
