"""Loads Django quickly, in the processes that Lineloop owns."""

import gc

import django


def load_django() -> None:
    """Set Django up with the garbage collector paused, and exempt all that was loaded from later collections.

    Imported code is never garbage. Searching it again and again, and once more at exit, doubles a short command's time.
    """
    gc.disable()
    try:
        django.setup()
    finally:
        gc.freeze()
        gc.enable()
