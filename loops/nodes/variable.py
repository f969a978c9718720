"""The `variable` node: sets variables, or appends to them."""

from collections.abc import Collection
from typing import Any, Self

from pydantic import Field, model_validator

from common.values.codec import describe
from loops.contract.context import RunContext, per_attempt
from loops.contract.fields import Expression
from loops.contract.frame import Frame
from loops.contract.interfaces import Correctable, SetsVariables
from loops.contract.node_type import NodeType
from loops.contract.outcome import Outcome, StepFailure
from loops.expressions.compiler import Path
from loops.expressions.errors import ExpressionError
from loops.expressions.sizes import measure


class Variable(NodeType, SetsVariables, Correctable):
    """Sets variables, which later nodes read as vars.NAME."""

    type_name = "variable"
    in_loop = True

    assign: dict[str, Expression] = Field({}, alias="set", description="The new value of each variable.")
    append: dict[str, Expression] = Field({}, description="One more element for each array, which starts empty.")

    @model_validator(mode="after")
    def _names_variables(self) -> Self:
        if not self.assign and not self.append:
            raise ValueError("Give it `set` or `append`")
        for name in [*self.assign, *self.append]:
            if not name.isidentifier():
                raise ValueError(f"The variable name {name!r} is not an identifier")
        return self

    def variables_assigned(self) -> Collection[str]:
        return self.assign

    def variables_appended(self) -> Collection[str]:
        return self.append

    def result_paths(self, name: str, expression: Expression, place: Path) -> list[Path]:
        changed = [(variable, *place) for variable, each in self.assign.items() if each is expression]
        changed += [(variable,) for variable, each in self.append.items() if each is expression]
        return [(*holder, *path) for holder in (("vars",), (name, "payload")) for path in changed]

    def run(self, frame: Frame) -> Outcome:
        scope, changed, size = frame.scope, {}, 0
        for name, expression in self.assign.items():
            changed[name] = expression.evaluate(scope)
            size = measure((changed[name],), size)
        for name, expression in self.append.items():
            array = changed.get(name, scope["vars"].get(name, []))
            if type(array) is not list:
                raise ExpressionError(f"Cannot append to vars.{name}, which is {describe(array)}")
            changed[name] = _appended(frame, name, array, expression.evaluate(scope))
        return Outcome(changed, variables=changed)

    def correct(self, frame: Frame, payload: Any, metadata: dict[str, Any]) -> Outcome:
        names = sorted(frame.node.own_variables)
        if type(payload) is not dict or sorted(payload) != names:
            raise StepFailure("invalid_correction", f"The correction must be an object of {', '.join(names)}.")
        return Outcome(payload, metadata, variables=payload)


@per_attempt
def _array_sizes(context: RunContext) -> dict[str, tuple[list[Any], int]]:
    """Keep each appended variable's latest array with its size, so that it need not be measured again."""
    return {}


def _appended(frame: Frame, name: str, array: list[Any], element: Any) -> list[Any]:
    """Build a longer array. It is a copy, because earlier payloads hold the old one."""
    sizes = _array_sizes(frame.context)
    measured, size = sizes.get(name, (None, 0))
    longer = [*array, element]
    sizes[name] = longer, measure((element,), size if measured is array else measure(array))
    return longer
