"""The one way in which an operation says no, whether the API, the admin or a command asked."""

from typing import NotRequired, Self, TypedDict


class Fault(TypedDict):
    code: str
    detail: str
    node: NotRequired[str]
    field: NotRequired[str]


def format_fault(fault: Fault) -> str:
    place = f"{fault['node']}: " if "node" in fault else ""
    return f"{place}{fault['detail']} [{fault['code']}]"


class Refusal(Exception):
    """A request that cannot be met. Nothing has changed."""

    status = 400
    headers: dict[str, str] = {}

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(code, detail)
        self.faults: list[Fault] = [{"code": code, "detail": detail}]

    @classmethod
    def of(cls, faults: list[Fault]) -> Self:
        refusal = cls(faults[0]["code"], faults[0]["detail"])
        refusal.faults = faults
        return refusal

    def __str__(self) -> str:
        return "\n".join(map(format_fault, self.faults))


class Conflict(Refusal):
    """The request is well formed, but what it concerns is in the wrong state."""

    status = 409


class TooLarge(Refusal):
    status = 413


class Busy(Refusal):
    status = 429
    headers = {"Retry-After": "30"}


class Unavailable(Refusal):
    status = 503
    headers = {"Retry-After": "5"}

    def __init__(self, code: str = "unavailable", detail: str = "The database does not answer. Try again.") -> None:
        super().__init__(code, detail)
