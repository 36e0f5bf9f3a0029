"""Adds rows up by period first, so that a spine multiplies few rows and other measures need no scan of their own."""

from collections.abc import Sequence
from dataclasses import replace

from ktx.compiler.leaves import Leaf
from ktx.compiler.paths import Root
from ktx.compiler.plan import Group, Node
from ktx.compiler.terms import Aggregate, Axis, Period, Term, is_constant, on_axis, sql, start_of
from ktx.model.time import is_finer

Terms = tuple[Term, ...]
Aggregates = tuple[Aggregate, ...]


class PeriodTotals:
    """Those of one query."""

    def __init__(self) -> None:
        self._made: dict[tuple[Root, Terms, Terms], Group] = {}

    def of(self, leaf: Leaf, rows: Node, conditions: Terms, keys: Terms, asked: Aggregates) -> tuple[Node, Aggregates]:
        """The fewest rows that will do, and the aggregates over them that give the ones asked for."""
        if all(aggregate.kind == "distinct" for aggregate in asked):
            counted = [term for aggregate in asked for term in aggregate.inputs if not is_constant(term)]
            return Group(leaf.root.name, rows, (*keys, *counted)), asked
        partials, finals = in_two_steps(asked)
        if not finals:
            return rows, asked
        totals = Group(leaf.root.name, rows, keys, partials)
        if not leaf.converted:
            self._made[leaf.root, conditions, keys] = totals
        return totals, finals

    def regrouped(self, leaf: Leaf, conditions: Terms, dimensions: Terms, asked: Aggregates) -> Group | None:
        """A plain measure from the daily totals of its running total, if the query has one over the same rows."""
        buckets = [dimension for dimension in dimensions if on_axis(dimension)]
        if not self._made or not buckets or leaf.shift or leaf.snapshots or leaf.converted:
            return None
        day = start_of(leaf.binder.time.term, "day")
        daily = self._made.get((leaf.root, conditions, (day, *(d for d in dimensions if d not in buckets))))
        periods: dict[Term, Term] = {
            bucket: start_of(day, bucket.granularity)
            for bucket in buckets
            if isinstance(bucket, Period) and bucket.time == Axis() and not is_finer(bucket.granularity, "day")
        }
        partials, finals = in_two_steps(asked)
        if not (daily and finals and set(partials) <= set(daily.aggregates) and set(buckets) <= periods.keys()):
            return None
        return Group(leaf.root.name, daily, tuple(periods.get(d, d) for d in dimensions), finals)


def in_two_steps(asked: Sequence[Aggregate]) -> tuple[Aggregates, Aggregates]:
    """Aggregates of rows, and those of their results that give the ones asked for. Empty if that can't be done."""
    if any(aggregate.kind not in ("sum", "count", "min", "max", "avg") for aggregate in asked):
        return (), ()
    partials: list[Aggregate] = []
    finals = []
    for aggregate in asked:
        if aggregate.kind == "avg":
            partials += (parts := [replace(aggregate, kind="sum"), replace(aggregate, kind="count")])
            finals.append(Aggregate("other", sql("SUM({0}) / SUM({1})", *parts)))
        else:
            partials.append(aggregate)
            finals.append(Aggregate("sum" if aggregate.kind == "count" else aggregate.kind, aggregate))
    return tuple(partials), tuple(finals)
