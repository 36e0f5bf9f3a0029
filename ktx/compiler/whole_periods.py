"""Running totals at the ends of whole periods. They need no value for each day, and take plain totals along."""

from collections.abc import Sequence
from dataclasses import replace

from ktx.compiler.leaves import Leaf, leaves_of
from ktx.compiler.plan import Accumulate, Branch, Group, Rows
from ktx.compiler.terms import Aggregate, Axis, Period, are_own_totals
from ktx.compiler.timeline import View

# For each period, those that always start with one of its own.
_CONTAINED_IN = {
    "day": ("day", "week", "month", "quarter", "year"),
    "week": ("week",),
    "month": ("month", "quarter", "year"),
    "quarter": ("quarter", "year"),
    "year": ("year",),
}


def adds_whole_periods(leaf: Leaf, view: View, totals: Sequence[Aggregate]) -> bool:
    """Whether its value on a period's last day is that of all the period's rows and the earlier ones."""
    cumulative = leaf.shift.cumulative
    if not cumulative or cumulative.window or cumulative.at != "last" or leaf.sparse or view.conditions:
        return False
    shown = next((name for name in _CONTAINED_IN if view.buckets == (Period(Axis(), name),)), None)
    restarts_within = shown is None or (cumulative.to_date or shown).lower() not in _CONTAINED_IN[shown]
    return not restarts_within and are_own_totals(totals)


def only_has_gaps(node: Accumulate) -> bool:
    """Whether its own rows reach both ends of the spine, and a total that has begun never starts again."""
    rows = node.rows.rows
    unfiltered = isinstance(rows, Rows) and not rows.conditions and not any(far.conditions for far in rows.collapsed)
    return unfiltered and len(node.spine.ranges) == 1 and node.frame.period is None


def with_plain_totals(branches: Sequence[Branch]) -> list[Branch]:
    """A plain measure that only regroups the days of a running total is read from its periods."""
    kept = list(branches)
    for host in branches:
        if isinstance(node := host.rows, Accumulate) and (guest := _regrouping(kept, node.rows)):
            branch, own = guest
            kept[kept.index(host)] = Branch(replace(node, own=own), host.dimensions, (*host.values, *branch.values))
            kept.remove(branch)
    return kept


def _regrouping(branches: Sequence[Branch], daily: Group) -> tuple[Branch, tuple[Aggregate, ...]] | None:
    for branch in branches:
        # A day's sum may stand as 0 where it is NULL, which only a sparse measure would show.
        group, sparse = branch.rows, any(leaf.sparse for leaf in leaves_of(*(leaf for leaf, _ in branch.values)))
        if isinstance(group, Group) and group.rows is daily and are_own_totals(group.aggregates) and not sparse:
            return branch, group.aggregates
    return None
