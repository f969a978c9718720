class BadExpression(ValueError):
    """Found at publishing: the text is no expression that Lineloop runs."""


class ExpressionError(ValueError):
    """Found in a run: the expression has no value for this data."""


class NullInKey(ExpressionError):
    """Null would vanish from the text of a key, and unrelated entries would share what is left."""
