"""The compiler's entrance."""

from dataclasses import dataclass, replace

from sqlglot import exp
from sqlglot.errors import SqlglotError

from ktx.api import Dialect, Layer, Query, QueryError, Refused
from ktx.compiler.catalog import catalog_of
from ktx.compiler.paths import Paths
from ktx.compiler.plan import Plan
from ktx.compiler.planner import plan_query, plan_value_per
from ktx.compiler.render.nodes import render_plan
from ktx.compiler.render.printing import printed
from ktx.compiler.render.spelling import Speller
from ktx.compiler.semantic_sql import from_sql
from ktx.compiler.session import Session


@dataclass(frozen=True)
class Compiled:
    plan: Plan
    tree: exp.Select
    sql: str
    notes: tuple[str, ...]
    stored_measures: tuple[str, ...]  # every one that it used, as source.measure
    row_cap: int | None  # the most rows to show; the SQL may ask for one more, to learn whether there are any


def new_session(layer: Layer, dialect: str, query: Query | None = None) -> Session:
    catalog = catalog_of(layer, dialect)
    return Session(
        catalog, Paths(catalog, query.via if query else ()), query.time_zone if query else None, plan_value_per
    )


def compile_query(
    layer: Layer,
    dialect: Dialect,
    query: Query,
    *,
    default_limit: int | None = None,
    most_rows: int | None = None,
    pretty: bool = True,
) -> Compiled:
    """With `most_rows`, the SQL fetches one row past the cap, so that a cut result can say so."""
    session = new_session(layer, dialect.name, query)
    try:
        plan = plan_query(session, from_sql(session, query) if query.sql else query)
        cap = default_limit if plan.limit is None else plan.limit
        if most_rows is not None:
            cap = most_rows if cap is None else min(cap, most_rows)
        plan = replace(plan, limit=cap if most_rows is None or cap is None else cap + 1)
        tree, text = print_plan(plan, dialect, query.week_start or "monday", pretty=pretty)
    except RecursionError:
        raise Refused("The query is nested too deeply.", fix="Use IN for a long list, and fewer levels.") from None
    return Compiled(plan, tree, text, tuple(session.notes), tuple(session.stored_measures), cap)


def print_plan(
    plan: Plan, dialect: Dialect, week_start: str = "monday", *, pretty: bool = False
) -> tuple[exp.Select, str]:
    tree = render_plan(plan, Speller(dialect, week_start))
    try:
        return tree, printed(tree, dialect.name, pretty=pretty)
    except SqlglotError as error:
        cause = str(error).split(". ")[0].rstrip(".")  # the rest is advice for sqlglot's own callers
        fix = f"Write it with the functions that {dialect.name} has."
        raise QueryError(f"This can't be written in the {dialect.name} dialect: {cause}.", fix=fix) from None
