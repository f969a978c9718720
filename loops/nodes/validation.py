from typing import Literal, Self

from pydantic import Field, model_validator

from loops.engine.frame import Frame
from loops.engine.outcome import Finding, Outcome
from loops.expressions.errors import ExpressionError
from loops.invoices.check import check_invoice
from loops.nodes.base import NodeType
from loops.nodes.fields import Condition, Expression, Settings, Text
from loops.nodes.schemas import JSONSchema
from stores.values.codec import as_text, shorten

Severity = Literal["error", "warning"]

_MAX_MESSAGE_LENGTH = 2_000


class Rule(Settings):
    check: Condition = Field(description="What must be true.")
    message: Text | None = Field(None, description="What the finding says when it is not.")
    field: Text | None = Field(None, description="The field that the finding concerns.")
    severity: Severity = Field("error", description="An error fails the step; a warning does not.")
    applies: Condition | None = Field(None, alias="if", description="The rule is tried only when this is true.")

    def violation(self, frame: Frame) -> Finding | None:
        scope = frame.scope
        if (self.applies and not self.applies.holds(scope)) or self.check.holds(scope):
            return None
        message = self.message.render(scope) if self.message else f"This is not true: {as_text(self.check.source)}"
        field = shorten(self.field.render(scope), _MAX_MESSAGE_LENGTH) if self.field else None
        return frame.finding(self.severity, shorten(message, _MAX_MESSAGE_LENGTH), field)


class Validation(NodeType):
    """Checks rules, an invoice, or a value against a JSON Schema."""

    type_name = "validation"
    in_loop = True

    rules: list[Rule] = Field([], description="Every rule is tried.")
    invoice: Expression | None = Field(None, description="An invoice, whose shape and sums are checked.")
    json_schema: JSONSchema | None = Field(None, alias="schema", description="A JSON Schema for the value.")
    value: Expression | None = Field(None, description="What the schema checks.")
    severity: Severity = Field("error", description="With warning, all that this node finds is a warning.")

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
        if (self.json_schema is None) != (self.value is None):
            raise ValueError("`schema` and `value` go together: the schema checks the value")
        if not self.rules and not self.invoice and not self.json_schema:
            raise ValueError("Give it `rules`, an `invoice`, or a `schema` and a `value`")
        return self

    def run(self, frame: Frame) -> Outcome:
        findings, broken = [], []
        if self.json_schema and self.value:
            violations = self.json_schema.violations(self.value.evaluate(frame.scope))
            findings = [frame.finding(self.severity, message, field) for field, message in violations]
        if self.invoice:
            for problem in check_invoice(self.invoice.evaluate(frame.scope)):
                findings.append(self._capped(frame.finding(problem.severity, problem.message, problem.field)))
        for rule in self.rules:
            try:
                if finding := rule.violation(frame):
                    findings.append(self._capped(finding))
            except ExpressionError as error:
                broken.append(str(error))
                findings.append(frame.finding("error", str(error)))
        if not findings:
            return Outcome({"valid": True, "findings": findings})
        errors = [finding["message"] for finding in findings if finding["severity"] == "error"]
        payload = {"valid": not errors, "findings": findings}
        if broken:
            return frame.failed("expression_error", broken[0], payload=payload, findings=findings)
        if errors:
            more = f" (and {len(errors) - 1} more)" if len(errors) > 1 else ""
            return frame.failed("validation_failed", f"{errors[0]}{more}", payload=payload, findings=findings)
        return Outcome(payload, findings=findings)

    def _capped(self, finding: Finding) -> Finding:
        """Turn an error into a warning if the node's own severity says so."""
        return {**finding, "severity": "warning"} if self.severity == "warning" else finding
