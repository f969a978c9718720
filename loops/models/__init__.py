from loops.models.drafts import Draft
from loops.models.outputs import Delivery, DeliveryAttempt, Download
from loops.models.pipelines import Edge, Node, Pipeline, Version
from loops.models.reviews import Review
from loops.models.runs import Event, Lease, Pass, Run, Step

__all__ = [
    "Delivery",
    "DeliveryAttempt",
    "Download",
    "Draft",
    "Edge",
    "Event",
    "Lease",
    "Node",
    "Pass",
    "Pipeline",
    "Review",
    "Run",
    "Step",
    "Version",
]
