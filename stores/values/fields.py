"""The import path that released migrations use for these fields. All other code uses common.values.fields."""

from common.values.fields import CompressedField, ExactJSONField

__all__ = ["CompressedField", "ExactJSONField"]
