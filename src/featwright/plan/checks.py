"""What holds for every plan that fitting makes, checked for one that comes from a file."""

from __future__ import annotations

from collections.abc import Iterable
from typing import get_type_hints

import polars as pl

from featwright.expr import Feature, Input, Lookup, LookupTable, dates
from featwright.expr.formulas import check_growth
from featwright.expr.types import NUMERIC, Type, type_of_dtype
from featwright.plan.history import (
    MAX_TICKS,
    TICKS_PER_DAY,
    Aggregation,
    Link,
    attached_in,
    by_link,
    event_columns,
    table_inputs,
)
from featwright.plan.plan import Dropped, Finding, Plan


def check_plan(plan: Plan, names_are_unique: bool = True) -> None:
    """Raises ValueError, so that no engine meets a fault halfway through a table."""
    check_growth(plan.outputs)
    need(not names_are_unique or len({x.name for x in plan.leaves}) == len(plan.leaves), "a column is read twice")
    need(
        _all_text([*plan.training_columns, *(text for texts in plan.remarks.values() for text in texts)]),
        "a name or a remark is no text",
    )
    for aliases in plan.aliases.values():
        need(_all_text(word for pair in aliases.items() for word in pair if word is not None), "an alias is no text")
    for kind, records in ((Dropped, plan.dropped), (Finding, plan.findings)):
        for position, (field, type_) in enumerate(get_type_hints(kind).items()):
            allowed = type_ | int if isinstance(0.0, type_) else type_
            need(all(isinstance(record[position], allowed) for record in records), f"a {field} is of the wrong type")
    for table in {node.table for node in plan.nodes if isinstance(node, Lookup)}:
        _check_table(table)
    for link, aggregations in by_link(x.aggregation for x in plan.attached).items():
        _check_link(link, aggregations)
    columns = set(plan.training_columns)
    need({x.name for x in plan.inputs} <= columns - {x.name for x in plan.attached}, "its columns don't fit together")
    for node in plan.nodes:
        if isinstance(node, Input):
            need(node.type == "text" or not plan.aliases.get(node.name), f"{node.name!r} can have no aliases")
            need(node.type == "text" or not plan.levels.get(node.name), f"{node.name!r} can have no levels")
            dates.any_zone_option(node.format.zone)
        elif isinstance(node, Feature):
            need(isinstance(node.family, str | None), "a family is no text")
        elif isinstance(node, Lookup):
            for arg, key in zip(node.args, node.table.keys, strict=True):
                need(_comparable(arg.type, type_of_dtype(key.dtype)), "a look-up's key is of the wrong type")


def _comparable(a: Type, b: Type) -> bool:
    return a == b or {a, b} <= set(NUMERIC)


def _check_link(link: Link, aggregations: list[Aggregation]) -> None:
    rows, events = link.row_columns, link.event_columns
    need(len(link.keys) == len(link.event_keys) and len(rows) == len(events), "a link lacks a key or a time")
    need(
        all(_comparable(a.type, b.type) and a.type != "other" for a, b in zip(rows, events, strict=True)),
        "a link's types differ",
    )
    need(link.time is None or link.time.type in ("date", *NUMERIC), "a time is neither a date nor a number")
    need(0 <= link.delay <= MAX_TICKS and 0 < link.unit <= TICKS_PER_DAY, "a link's delay or unit is out of range")
    need(all(table_inputs([x]) for x in rows) and not attached_in([*rows, *events]), "a key is no column")
    for expressions in (rows, [*events, *event_columns(aggregations)]):
        for x in expressions:
            check_plan(
                Plan([x.name for x in table_inputs([x])], [Feature("", x, "", "", {})], {}), names_are_unique=False
            )


def _check_table(table: LookupTable) -> None:
    # A repeated key would multiply the rows of a join.
    need(bool(table.keys) and pl.DataFrame(table.keys).n_unique() == len(table), "a look-up table repeats a key")
    floats = [column for column in (*table.keys, *table.values) if column.dtype.is_float()]
    need(all(column.is_finite().all() for column in floats), "a look-up table holds an infinity")


def _all_text(values: Iterable[object]) -> bool:
    return all(isinstance(value, str) for value in values)


def need(holds: bool, fault: str) -> None:
    if not holds:
        raise ValueError(fault)
