"""Named places at which tests make a process die or freeze. They do nothing unless LINELOOP_FAULT names one."""

import os
import signal

# Such as "before_commit=STOP". It strikes once in each process.
_armed = dict(fault.split("=") for fault in os.environ.get("LINELOOP_FAULT", "").split())


def fault_point(name: str) -> None:
    if _armed and (strike := _armed.pop(name, None)):
        # To this thread: any other might take the signal while this one ran on past the point.
        signal.raise_signal(signal.Signals[f"SIG{strike}"])
