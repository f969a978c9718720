"""Tunes Python's garbage collector for executing runs."""

import gc


def tune_garbage_collector() -> None:
    """Make the collector run rarely. Call this once a process has loaded its code.

    A Loop makes thousands of objects that live until its commit, and by default Python searches them for cycles after
    every 700.
    """
    gc.freeze()
    gc.set_threshold(20_000)
