from typing import Any

from loops.engine import queue
from loops.engine.keeper import keeper, tick_seconds
from loops.engine.memory import settle_collector
from loops.management.base import DatabaseCommand


class Command(DatabaseCommand):
    help = "Runs queued runs and periodic jobs. Start as many as you like, on any machine that reaches the database."

    def handle(self, *args: Any, **options: Any) -> None:
        keeper.start()
        settle_collector()
        queue.work(heartbeat_seconds=tick_seconds())
