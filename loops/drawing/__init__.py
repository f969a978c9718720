"""Draws a pipeline's graph. The layout is computed on the server, so the page needs no JavaScript.

In a view:

    marks = {"loop": Mark(status="failed", note="12 ms", url=...)}
    context["drawing"] = draw_version(run.version_id, marks)

In its template, with `lineloop/graph.css` linked:

    {% include "admin/loops/graph.html" %}

A node without a mark is drawn without a status. A mark's status is that of a step, or `running`.
"""

from loops.drawing.picture import Drawing, Mark, draw, draw_version

__all__ = ["Drawing", "Mark", "draw", "draw_version"]
