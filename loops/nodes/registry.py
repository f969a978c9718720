"""The node types by name. Other apps register theirs when they are ready."""

from django.core.exceptions import ImproperlyConfigured

from loops.nodes.base import NodeType
from loops.nodes.callback import Callback
from loops.nodes.catch import Catch
from loops.nodes.classify import Classify
from loops.nodes.delay import Delay
from loops.nodes.download import DownloadNode
from loops.nodes.email import Email
from loops.nodes.filter import Filter
from loops.nodes.http import Http
from loops.nodes.loop import Loop
from loops.nodes.merge import Merge
from loops.nodes.reconcile import Reconcile
from loops.nodes.repeat import Repeat
from loops.nodes.review import ReviewNode
from loops.nodes.store import StoreNode
from loops.nodes.transform import Transform
from loops.nodes.validation import Validation
from loops.nodes.variable import Variable

NODE_TYPES: dict[str, type[NodeType]] = {}


def register(*types: type[NodeType]) -> None:
    for kind in types:
        if NODE_TYPES.setdefault(kind.type_name, kind) is not kind:
            raise ImproperlyConfigured(
                f"There is a node type {kind.type_name} already; give {kind.__name__} another name."
            )


register(Loop, Repeat, Transform, Validation, StoreNode, Variable)
register(Filter, Classify, Merge, Reconcile, ReviewNode, Http, Callback, Email, DownloadNode, Delay, Catch)
