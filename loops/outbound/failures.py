"""The error of an outbound call."""

from loops.contract.outcome import StepFailure


class CallFailed(StepFailure):
    """An HTTP request or an email has failed. The message contains no secret."""

    def __init__(
        self, code: str, message: str, *, is_transient: bool = False, was_sent: bool = False, retry_after: int = 0
    ) -> None:
        super().__init__(code, message)
        # Trying again may help.
        self.is_transient = is_transient
        # The other system may have acted on it.
        self.was_sent = was_sent
        # How many seconds the other system asked us to wait.
        self.retry_after = retry_after


class PartlySent(CallFailed):
    """An email has reached only some of its recipients."""

    def __init__(self, message: str, reached: list[str], *, is_transient: bool) -> None:
        super().__init__("email_failed", message, is_transient=is_transient, was_sent=True)
        self.reached = reached
