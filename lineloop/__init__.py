"""The Django project, and the public Python API that docs/python.md describes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from common.exceptions import Refusal
from lineloop.cli import set_up_as_library

if TYPE_CHECKING:
    from lineloop.python_api import publish, run

__all__ = ["Refusal", "publish", "run"]


def __getattr__(name: str) -> Any:
    """Set Django up when the API is first used. It cannot be done on import: Django imports this package itself."""
    if name not in __all__:
        raise AttributeError(f"module 'lineloop' has no attribute {name!r}")
    set_up_as_library()
    return getattr(import_module("lineloop.python_api"), name)
