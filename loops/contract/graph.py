"""A compiled pipeline."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from loops.expressions.compiler import Path

if TYPE_CHECKING:
    from loops.contract.fields import Condition, Expression
    from loops.contract.node_type import NodeType
    from loops.engine.walker import Log


@dataclass(slots=True, eq=False)
class Graph:
    """The nodes that share a parent, in the order in which they run."""

    nodes: list["GraphNode"] = field(default_factory=list)
    starts: list[str] = field(default_factory=list)
    catch: "GraphNode | None" = None


class Use(NamedTuple):
    """An expression in a node's config, or on one of its outgoing edges."""

    node: "GraphNode"
    expression: "Expression"

    @property
    def decides(self) -> bool:
        """Whether it is a condition, or something that a check judges. A finding's message is neither."""
        return self.expression.kind == "condition" or (self.node.action.is_check and self.expression.kind != "text")

    @property
    def acts(self) -> bool:
        """Whether its value is written to a Store, or sent to another system."""
        return self.node.action.can_act and self.expression in self.node.expressions


class Reach(NamedTuple):
    """Where a value goes."""

    # The expressions that read it, directly or through other nodes and variables.
    uses: tuple[Use, ...] = ()
    # The places in other nodes' results, and in variables, that derive from it.
    paths: frozenset[Path] = frozenset()

    @property
    def decides(self) -> bool:
        return any(use.decides for use in self.uses)

    def includes(self, path: Path) -> bool:
        return any(overlap(path, each) for each in self.paths)


def overlap(first: Path, second: Path) -> bool:
    """Whether one path may lie within the other. Any two indexes count as the same element."""
    return all(one == other or type(one) is type(other) is int for one, other in zip(first, second, strict=False))


@dataclass(slots=True, eq=False)
class Flow:
    """How a node, with its body, depends on others. See loops.definitions.flow."""

    # The names of the nodes, variables and Stores that it reads.
    inputs: set[str] = field(default_factory=set)
    asks_stores: bool = False
    stores_written: set[str] = field(default_factory=set)
    # Of a Store read: where its answer goes.
    reach: Reach = field(default_factory=Reach)

    # Its place in the order of its graph.
    position: int = 0
    # The nodes of its graph that it depends on, through edges, variables or findings.
    upstream: set[str] = field(default_factory=set)
    # Those that the writers after it depend on.
    upstream_of_later_writes: set[str] = field(default_factory=set)
    # The nodes of its graph after whose write its reads have done their job. They write to a Store that it read, as a
    # booking does after its budget check, or they store an answer that no check, condition or call uses.
    settled_by: set[str] = field(default_factory=set)
    # Of a container: a shared variable carries one pass's reads into the next.
    passes_share_reads: bool = False


@dataclass(slots=True, eq=False)
class GraphNode:
    name: str
    type: str
    # Its config, which knows how to run. Missing only from a plan with faults.
    action: "NodeType" = None  # type: ignore[assignment]
    parent: "GraphNode | None" = None
    body: Graph = field(default_factory=Graph)

    # The targets of its edges, by when they fire.
    on_success: list[str] = field(default_factory=list)
    branches: list[tuple["Condition", str]] = field(default_factory=list)
    otherwise: list[str] = field(default_factory=list)
    on_failure: list[str] = field(default_factory=list)
    recovers: bool = False

    # The sources of its incoming edges, in the order written.
    predecessors: list[str] = field(default_factory=list)
    ancestors: set[str] = field(default_factory=set)
    # Only an unrecovered failure leads to it: the run's, or that of a pass around it.
    only_after_failure: bool = False
    # The names that its own config reads, as `Expression.names` has them.
    reads: set[str] = field(default_factory=set)
    # Each name with the key after it, in its config or on its outgoing edges. None stands for any key.
    references: set[tuple[str, Any]] = field(default_factory=set)
    # The nodes whose payloads it uses, in its config or on its outgoing edges.
    payloads: set[str] = field(default_factory=set)
    # The Stores that its config names, even if that has faults.
    stores: set[str] = field(default_factory=set)
    # The expressions in its config.
    expressions: list["Expression"] = field(default_factory=list)
    flow: Flow = field(default_factory=Flow)

    def with_body(self) -> Iterator["GraphNode"]:
        yield self
        for node in self.body.nodes:
            yield from node.with_body()

    def with_containers(self) -> Iterator["GraphNode"]:
        yield self
        if self.parent:
            yield from self.parent.with_containers()

    @property
    def top(self) -> "GraphNode":
        return self.parent.top if self.parent else self

    @property
    def is_barrier(self) -> bool:
        return any(node.action and node.action.is_barrier for node in self.with_body())

    @property
    def can_act(self) -> bool:
        """Whether it, or a node in its body, may write, call or send."""
        return any(node.action.can_act for node in self.with_body())

    @property
    def reads_at_start(self) -> set[str]:
        """The part of `reads` that it needs before any pass: all but a container's `until` and `collect`."""
        return {name for expression in self.expressions if not expression.reads_pass for name in expression.names}

    @property
    def uses_variables(self) -> bool:
        return bool(self.variables_set) or any(node.variables_read for node in self.with_body())

    @property
    def uses_findings(self) -> bool:
        return any({("run", None), ("run", "findings")} & node.references for node in self.with_body())

    @property
    def variables_read(self) -> set[Any]:
        return {key for name, key in self.references if name == "vars"}

    @property
    def variables_set(self) -> set[str]:
        return {name for node in self.with_body() for name in node.action.variables_set()}

    @property
    def gives(self) -> set[str]:
        """The names under which others may read its results, as they are in `reads`."""
        return {self.name, *(f"vars.{spelling}" for name in self.variables_set for spelling in (name, "*"))}

    def routes_by_any(self, names: Collection[str]) -> bool:
        return any(not edge.names.isdisjoint(names) for edge, _ in self.branches)


@dataclass(slots=True, eq=False)
class Plan:
    slug: str = ""
    locale: str | None = None
    # `commit: run`.
    holds_writes: bool = False
    result: str | None = None
    # The top-level nodes that the pipeline lists under `correctable`.
    correctable: frozenset[str] = frozenset()
    graph: Graph = field(default_factory=Graph)
    # Every node, body nodes too, in the order written.
    nodes: dict[str, GraphNode] = field(default_factory=dict)
    # The Stores that its nodes name, once it is published.
    store_ids: dict[str, int] = field(default_factory=dict)
    number: int = 0
    # Wraps the log of every walk, so that the editor's trial sees each step. A published plan has none.
    watch: "Callable[[Log], Log] | None" = None

    def graph_of(self, node: GraphNode) -> Graph:
        """Give the graph that holds the node: its container's body, or the top level."""
        return node.parent.body if node.parent else self.graph

    def writers_of(self, store: str | None) -> list[GraphNode]:
        """List the nodes that write to this Store."""
        return [node for node in self.nodes.values() if store and node.action and node.action.store_written() == store]

    def stores_named(self) -> set[str]:
        return {slug for node in self.nodes.values() for slug in node.stores}
