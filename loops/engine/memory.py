import gc


def settle_collector() -> None:
    """For a process that has loaded its code and will now run runs.

    A Loop makes thousands of objects that live until its commit, and by default Python searches them for cycles after
    every 700.
    """
    gc.freeze()
    gc.set_threshold(20_000)
