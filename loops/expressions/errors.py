"""The errors of expressions."""


class BadExpression(ValueError):
    """The text is not a valid expression. This is raised at publishing."""


class ExpressionError(ValueError):
    """The expression cannot be evaluated for this data. This is raised during a run."""


class NullInKey(ExpressionError):
    """A part of a Store key is null. It would vanish from the text, so unrelated entries would share a key."""
