"""The node types of this app. `ingest` has those that need a document."""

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

BUILTIN_TYPES = (
    *(Loop, Repeat, Transform, Validation, StoreNode, Variable),
    *(Filter, Classify, Merge, Reconcile, ReviewNode, Http, Callback, Email, DownloadNode, Delay, Catch),
)
