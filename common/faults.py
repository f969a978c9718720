"""Named points at which tests kill or freeze a process. They do nothing unless LINELOOP_FAULT names one."""

import os
import signal

# Signal names by point, from a setting such as "before_commit=STOP". Each fires once per process.
_armed = dict(setting.split("=") for setting in os.environ.get("LINELOOP_FAULT", "").split())


def fault_point(name: str) -> None:
    """Send this process the signal that LINELOOP_FAULT sets for `name`, if any."""
    if _armed and (signal_name := _armed.pop(name, None)):
        # Signal this very thread. If another one received the signal, this one could run on past the point.
        signal.raise_signal(signal.Signals[f"SIG{signal_name}"])
