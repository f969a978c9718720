from loops.models.pipelines import Edge, Node, Pipeline, Version
from loops.models.runs import Event, Lease, Run, Step

__all__ = ["Edge", "Event", "Lease", "Node", "Pipeline", "Run", "Step", "Version"]
