"""Plans the joins of one source's rows so that each row counts once in each group."""

from collections.abc import Iterable, Sequence

from sqlglot import exp

from ktx.compiler.binding import Binder
from ktx.compiler.join_conditions import join_condition
from ktx.compiler.joins import Path, crosses_to_many
from ktx.compiler.parsing import COMPARISONS, Tree, conjuncts, unwrapped
from ktx.compiler.plan import Collapsed, Hop, Rows
from ktx.compiler.terms import COMPARABLE, Field, Sql, Term, fields_of, hole_name, is_null_when_absent, on_axis


def plan_rows(
    binder: Binder,
    conditions: Sequence[Term],
    dimensions: Sequence[Term],
    values: Sequence[Term] = (),
    axis: Term | None = None,
) -> Rows:
    """`values` are whatever else will be read from the rows. They never cross a to-many join."""
    used = [*conditions, *dimensions, *values]
    axis = axis if any(map(on_axis, used)) else None
    hops = _hops(binder, [*used, *filter(None, [axis])])
    for hop in hops:
        if hop.path[-1].link.inferred:
            link = hop.path[-1].link
            binder.session.note(f"The join from {link.owner.name} to {link.target.name} was inferred: {link.join.on}.")
        if hop.inner:
            start, end = hop.path[-1].start.name, hop.path[-1].label
            binder.session.note(f"The join from {start} to {end} is required: a row with no match would be left out.")
    entrances = [hop for hop in hops if hop.path[-1].to_many and not crosses_to_many(hop.path[:-1])]
    collapsed = [_collapse(entrance, hops, conditions, dimensions) for entrance in entrances]
    if not all(collapsed):
        return Rows(binder.root.source, tuple(hops), (), tuple(conditions), axis, repeats=True)
    return Rows(
        binder.root.source,
        tuple(hop for hop in hops if not crosses_to_many(hop.path)),
        tuple(filter(None, collapsed)),
        tuple(condition for condition in conditions if not reaches_many(condition)),
        axis,
    )


def reaches_many(term: Term) -> bool:
    return any(crosses_to_many(field.path) for field in fields_of(term))


def _hops(binder: Binder, terms: Iterable[Term]) -> list[Hop]:
    """Each after the ones that its condition reads."""
    hops: dict[Path, Hop] = {}
    started: set[Path] = set()

    def reach(path: Path) -> None:
        if path and path not in started:
            started.add(path)
            reach(path[:-1])
            condition = join_condition(binder, path)
            for field in fields_of(condition):
                reach(field.path)
            # A row that an earlier left join found nothing for matches nothing here either.
            never_absent = len(path) == 1 or (path[:-1] in hops and hops[path[:-1]].inner)
            hops[path] = Hop(path, condition, never_absent and always_matches(path, condition))

    for field in fields_of(*terms):
        reach(field.path)
    return list(hops.values())


def always_matches(path: Path, condition: Term) -> bool:
    """What a join says of its own two sources does not hold for a condition that reads a third."""
    of_its_own = all(field.path in (path, path[:-1]) for field in fields_of(condition))
    return of_its_own and path[-1].required and not path[-1].to_many


def _collapse(
    entrance: Hop, hops: Sequence[Hop], conditions: Sequence[Term], dimensions: Sequence[Term]
) -> Collapsed | None:
    """None unless the far side can be reduced alone and a row with no match there behaves as it should."""

    def beyond(field: Field) -> bool:
        return field.path[: len(entrance.path)] == entrance.path

    def touches(term: Term) -> bool:
        return any(map(beyond, fields_of(term)))

    def within(term: Term) -> bool:
        return all(map(beyond, fields_of(term))) and not on_axis(term)

    inner_hops = tuple(hop for hop in hops if hop is not entrance and beyond(Field(hop.path, "")))
    own_conditions, own_dimensions = tuple(filter(touches, conditions)), tuple(filter(touches, dimensions))
    separable = all(map(within, (*own_conditions, *own_dimensions, *(hop.condition for hop in inner_hops))))
    # A condition that rejects an unmatched row makes the join an inner one, and then anything goes beside it.
    inner = any(map(_rejects_absent, own_conditions))
    if not separable or not (inner or (not own_conditions and all(map(is_null_when_absent, own_dimensions)))):
        return None
    pairs = equalities(entrance.condition)
    keys = tuple((a, b) if touches(b) else (b, a) for a, b in pairs)
    if not keys or any(touches(near) or not touches(far) or not within(far) for near, far in keys):
        return None
    return Collapsed(entrance.path, keys, inner_hops, own_conditions, own_dimensions)


def equalities(condition: Term) -> list[tuple[Term, Term]]:
    """Empty unless the whole condition is equalities between columns."""
    if not isinstance(condition, Sql):
        return []
    pairs = []
    for part in conjuncts(condition.tree):
        left, right = (hole_name(part.this), hole_name(part.expression)) if isinstance(part, exp.EQ) else (None, None)
        if left is None or right is None:
            return []
        pairs.append((condition.arguments[int(left)], condition.arguments[int(right)]))
    return pairs


def _rejects_absent(condition: Term) -> bool:
    """Whether a condition surely fails when all its fields are NULL."""
    if not isinstance(condition, Sql):
        return is_null_when_absent(condition)

    def is_null(tree: Tree) -> bool:
        tree = unwrapped(tree)
        if (name := hole_name(tree)) is not None:
            return is_null_when_absent(condition.arguments[int(name)])
        if isinstance(tree, exp.Anonymous) and tree.name == COMPARABLE:
            return is_null(tree.expressions[0])
        if isinstance(tree, exp.Between | exp.Not | exp.Cast | exp.Lower | exp.Upper):
            return is_null(tree.this)
        if isinstance(tree, exp.In):
            return bool(tree.expressions) and is_null(tree.this)
        if isinstance(tree, (*COMPARISONS, exp.Like, exp.ILike)):
            return is_null(tree.this) and not isinstance(tree.expression, exp.All | exp.Any)
        return False

    def rejects(tree: Tree) -> bool:
        tree = unwrapped(tree)
        if isinstance(tree, exp.And | exp.Or):
            return (any if isinstance(tree, exp.And) else all)(map(rejects, tree.flatten()))
        tested = unwrapped(tree.this) if isinstance(tree, exp.Not) else None
        if isinstance(tested, exp.Is) and isinstance(tested.expression, exp.Null) and not tested.args.get("negate"):
            return is_null(tested.this)
        return is_null(tree)

    return rejects(condition.tree)
