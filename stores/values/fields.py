"""The path under which released migrations, which never change, import these fields. Other code uses common.values."""

from common.values.fields import CompressedField, ExactJSONField

__all__ = ["CompressedField", "ExactJSONField"]
