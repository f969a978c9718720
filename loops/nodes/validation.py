"""The `validation` node: checks rules, an invoice or a JSON Schema."""

from contextlib import suppress
from typing import Literal, Self

from pydantic import Field, model_validator

from common.values.codec import as_text, shorten
from loops.contract.fields import Condition, Expression, Settings, Text
from loops.contract.frame import Frame
from loops.contract.interfaces import Check, SupportsDryRun
from loops.contract.node_type import NodeType
from loops.contract.outcome import FINDINGS, Finding, Outcome, Skipped
from loops.engine.dry_runs import note_unchecked
from loops.expressions.errors import ExpressionError
from loops.invoices.check import check_invoice
from loops.nodes.schemas import JSONSchema

Severity = Literal["error", "warning"]

_MAX_MESSAGE_LENGTH = 2_000


class Rule(Settings):
    check: Condition = Field(description="What must be true.")
    message: Text | None = Field(None, description="What the finding says when it is not.")
    field: Text | None = Field(None, description="The field that the finding concerns.")
    severity: Severity = Field("error", description="An error fails the step; a warning does not.")
    applies: Condition | None = Field(None, alias="if", description="The rule is tried only when this is true.")

    @property
    def name(self) -> str:
        return f"the rule {shorten(' '.join(as_text(self.check.source).split()), 200)}"

    def violation(self, frame: Frame) -> Finding | None:
        scope = frame.scope
        if (self.applies and not self.applies.holds(scope)) or self.check.holds(scope):
            return None
        message = _rendered(self.message, frame) or f"This is not true: {as_text(self.check.source)}"
        return frame.finding(self.severity, shorten(message, _MAX_MESSAGE_LENGTH), _rendered(self.field, frame))

    def is_settled_by_one_part(self, frame: Frame) -> bool:
        """Tell whether the rule passes although a dry run lacks a value: its `if` is false, or its check is true."""
        with suppress(ExpressionError):
            if self.applies and _is_known(self.applies, frame):
                return not self.applies.holds(frame.scope)
            return _is_known(self.check, frame) and self.check.holds(frame.scope)
        return False


def _is_known(expression: Expression | None, frame: Frame) -> bool:
    return expression is None or not frame.unknown or expression.names.isdisjoint(frame.unknown)


def _rendered(text: Text | None, frame: Frame) -> str | None:
    return shorten(text.render(frame.scope), _MAX_MESSAGE_LENGTH) if text and _is_known(text, frame) else None


class Validation(NodeType, Check, SupportsDryRun):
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

    def error_rules(self) -> list[str]:
        if self.severity == "warning":
            return []
        parts = {"the schema": self.value, "the invoice": self.invoice}
        rules = [rule.name for rule in self.rules if rule.severity == "error"]
        return [name for name, part in parts.items() if part] + rules

    def dry_run(self, frame: Frame) -> Outcome:
        """Evaluate every rule that can be, and note the others."""
        known = [rule for rule in self.rules if _is_known(rule.check, frame) and _is_known(rule.applies, frame)]
        unknown = [rule for rule in self.rules if rule not in known and not rule.is_settled_by_one_part(frame)]
        lacking = {name: part for name in ("value", "invoice") if not _is_known(part := getattr(self, name), frame)}
        outcome = self.model_copy(update={"rules": known, **dict.fromkeys(lacking)}).run(frame)
        if not (unknown or lacking):
            return outcome
        rest = self.model_copy(update={"rules": unknown, "value": None, "invoice": None, **lacking})
        note_unchecked(frame.node, frame, rest.error_rules())
        frame.unknown |= {frame.node.name, FINDINGS}
        # Without an error so far, it is still not known to be valid.
        return outcome if outcome.error else Skipped(findings=outcome.findings)

    def _capped(self, finding: Finding) -> Finding:
        """Turn an error into a warning if the node's own severity says so."""
        return {**finding, "severity": "warning"} if self.severity == "warning" else finding
