"""What holds for every plan that fitting makes, checked for one that comes from a file."""

from __future__ import annotations

from collections.abc import Iterable
from typing import get_type_hints

import polars as pl

from featwright.expr import Feature, Input, Lookup, LookupTable, dates
from featwright.expr.formulas import check_growth
from featwright.expr.types import NUMERIC, type_of_dtype
from featwright.plan.plan import Dropped, Finding, Plan


def check_plan(plan: Plan) -> None:
    """Raises ValueError, so that no engine meets a fault halfway through a table."""
    check_growth(plan.outputs)
    need(len({x.name for x in plan.inputs}) == len(plan.inputs), "a column is read twice")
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
    for node in plan.nodes:
        if isinstance(node, Input):
            need(node.type == "text" or not plan.aliases.get(node.name), f"{node.name!r} can have no aliases")
            need(node.type == "text" or not plan.levels.get(node.name), f"{node.name!r} can have no levels")
            dates.any_zone_option(node.format.zone)
        elif isinstance(node, Feature):
            need(isinstance(node.family, str | None), "a family is no text")
        elif isinstance(node, Lookup):
            for arg, key in zip(node.args, node.table.keys, strict=True):
                types = {arg.type, type_of_dtype(key.dtype)}
                need(len(types) == 1 or types <= set(NUMERIC), "a look-up's key is of the wrong type")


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
