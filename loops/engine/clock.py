"""The database's clock, by which the queue decides what is due. Machines need not agree on theirs."""

from datetime import datetime

from common.sql import query


def now() -> datetime:
    return query("SELECT clock_timestamp()")[0][0]
