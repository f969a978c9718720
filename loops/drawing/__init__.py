"""A pipeline's graph as a picture, laid out on the server. It needs no script.

In a view:

    marks = {"loop": Mark(status="failed", note="12 ms", url=...)}
    context["drawing"] = draw_version(run.version_id, marks)

In its template, with `lineloop/graph.css` linked:

    {% include "admin/loops/graph.html" %}

A node without a mark is drawn plain. The statuses are those of steps, and `running`.
"""

from loops.drawing.picture import Drawing, Mark, draw, draw_version

__all__ = ["Drawing", "Mark", "draw", "draw_version"]
