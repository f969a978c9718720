from loops.admin.runs import admin  # noqa: F401
