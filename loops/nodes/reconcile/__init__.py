"""The `reconcile` node: matches one list against another, such as an invoice's lines against an order's."""

from loops.nodes.reconcile.node import Reconcile

__all__ = ["Reconcile"]
