"""What can be asked about a key, and the one query that answers it for many keys."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import msgspec

from common.sql import query
from common.values.arithmetic import NUMBER_TYPES, Number, add
from common.values.codec import decode, encode
from common.values.paths import MISSING as MISSING
from common.values.paths import find
from stores.hidden import Hidden

# BETWEEN and not `=`: with equality the planner may drop `key` from the order and walk the whole primary key.
_ENTRIES_OF_KEY = """
    FROM stores_entry WHERE store_id = %(store)s AND key BETWEEN asked.key AND asked.key
    AND NOT reverted AND created_at >= %(since)s
"""


def follow(value: Any, path: Sequence[str]) -> Any:
    """Return the field of an entry's value at `path`, or MISSING."""
    return find(value, path, text_indexes=True)


def _ask(
    statement: str, question: "Question", keys: list[str], now: datetime, hidden: Hidden, **more: Any
) -> list[tuple[Any, ...]]:
    """Runs the statement once a key. Each row starts with its key."""
    since = "-infinity" if question.within_days is None else now - timedelta(days=question.within_days)
    return query(
        # For a Store that is newer than the statistics, the planner would fetch and sort all of a key's entries,
        # or even the Store's, for each key. Each statement has an order that only the right index gives.
        "SET LOCAL enable_sort = off;"
        f"SELECT asked.key, answer.* FROM json_array_elements_text(%(keys)s) asked (key), LATERAL ({statement}) answer",
        # As JSON, because the driver writes an array element by element.
        {"store": question.store_id, "keys": encode(keys).decode(), "since": since, **more}
        | hidden.parameters(question.store_id),
    )


class Newest(msgspec.Struct, frozen=True):
    """Asks for a key's newest values. The answer is their JSON texts, newest first."""

    store_id: int
    within_days: int | None
    limit: int | None

    def ask(self, keys: list[str], now: datetime, hidden: Hidden) -> dict[str, list[str]]:
        answers: dict[str, list[str]] = {key: [] for key in keys}
        statement = f"""
            SELECT position, value::text {_ENTRIES_OF_KEY} AND {hidden.sql_condition()}
            ORDER BY key DESC, position DESC LIMIT %(limit)s
        """
        for key, _, value in sorted(_ask(statement, self, keys, now, hidden, limit=self.limit), reverse=True):
            answers[key].append(value)
        return answers


class Tally(NamedTuple):
    entries: int = 0
    numbers: int = 0
    # Entries whose field is absent, or neither a number nor null.
    misfits: int = 0
    total: Number = 0
    least: Number | None = None
    greatest: Number | None = None

    def including(self, field: Any) -> "Tally":
        if type(field) not in NUMBER_TYPES:
            return self._replace(entries=self.entries + 1, misfits=self.misfits + (field is not None))
        least = field if self.least is None else min(self.least, field)
        greatest = field if self.greatest is None else max(self.greatest, field)
        return Tally(self.entries + 1, self.numbers + 1, self.misfits, add(self.total, field), least, greatest)


class Statistics(msgspec.Struct, frozen=True):
    """Asks for a Tally of one field over a key's entries, which the database adds up."""

    store_id: int
    within_days: int | None
    path: tuple[str, ...]

    def ask(self, keys: list[str], now: datetime, hidden: Hidden) -> dict[str, Tally]:
        statement = f"""
            SELECT count(*), count(number), count(*) FILTER (WHERE kind IS NULL OR kind NOT IN ('number', 'null')),
                   json_build_array(coalesce(sum(number), 0), min(number), max(number))::text
            FROM (
                SELECT value #> %(path)s::text[] {_ENTRIES_OF_KEY} AND {hidden.sql_condition()} ORDER BY key OFFSET 0
            ) entry (field),
                 json_typeof(field) kind,
                 LATERAL (SELECT CASE kind WHEN 'number' THEN field::text::numeric END) parsed (number)
        """
        rows = _ask(statement, self, keys, now, hidden, path=list(self.path))
        return {key: Tally(entries, numbers, misfits, *decode(sums)) for key, entries, numbers, misfits, sums in rows}


class Exists(msgspec.Struct, frozen=True):
    store_id: int
    within_days: None = None

    def ask(self, keys: list[str], now: datetime, hidden: Hidden) -> dict[str, bool]:
        # The oldest entry decides: one that others add after the reader's own does not make that a duplicate.
        statement = f"SELECT {hidden.sql_condition()} {_ENTRIES_OF_KEY} ORDER BY key, position LIMIT 1"
        rows = _ask(statement, self, keys, now, hidden)
        return dict.fromkeys(keys, False) | dict(rows)


Question = Newest | Statistics | Exists
