from typing import Any, Self

from pydantic import Field, model_validator

from common.values.codec import describe
from loops.contract.fields import Expression
from loops.contract.frame import Frame
from loops.contract.node_type import NodeType
from loops.contract.outcome import Outcome, StepFailure
from loops.expressions.compiler import Path
from loops.expressions.errors import ExpressionError
from loops.expressions.sizes import measure


class Variable(NodeType):
    """Sets variables, which later nodes read as vars.NAME."""

    type_name = "variable"
    in_loop = True
    is_correctable = True

    assign: dict[str, Expression] = Field({}, alias="set", description="The new value of each variable.")
    append: dict[str, Expression] = Field({}, description="One more element for each array, which starts empty.")

    @model_validator(mode="after")
    def _names_variables(self) -> Self:
        if not self.assign and not self.append:
            raise ValueError("Give it `set` or `append`")
        for name in [*self.assign, *self.append]:
            if not name.isidentifier():
                raise ValueError(f"The variable name {name!r} is no identifier")
        return self

    def variables_set(self) -> set[str]:
        return {*self.assign, *self.append}

    def names_needed(self, frame: Frame) -> set[str]:
        return super().names_needed(frame) | {f"vars.{name}" for name in self.append.keys() - self.assign.keys()}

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
        names = sorted(self.variables_set())
        if type(payload) is not dict or sorted(payload) != names:
            raise StepFailure("invalid_correction", f"The correction must be an object of {', '.join(names)}.")
        return Outcome(payload, metadata, variables=payload)


def _appended(frame: Frame, name: str, array: list[Any], element: Any) -> list[Any]:
    """A new array, as earlier payloads hold the old one. Its size is carried along, not measured each time."""
    sizes = frame.run.cache.setdefault("variable sizes", {})
    measured, size = sizes.get(name, (None, 0))
    longer = [*array, element]
    sizes[name] = longer, measure((element,), size if measured is array else measure(array))
    return longer
