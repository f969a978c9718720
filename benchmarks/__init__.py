"""Benchmarks. Run each as `uv run python -m benchmarks.NAME`.

Importing the package sets Django up on a throwaway private PostgreSQL with fsync on.
"""

from benchmarks.harness import set_up

set_up()
