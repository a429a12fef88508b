"""A plan as JSON's own types, and back. Nodes stand in a flat list and refer to earlier ones by position."""

from __future__ import annotations

import datetime as dt
import math
import operator
from collections.abc import Mapping, Sequence
from typing import Any, get_args

import polars as pl

from featwright.errors import ParameterError
from featwright.expr import Call, Column, Const, Expr, Feature, Input, Lookup, LookupTable, Type, call, walk
from featwright.expr.types import typed
from featwright.parsing import Format
from featwright.plan.history import Aggregation, Attached, Link, by_link, event_columns
from featwright.plan.plan import Dropped, Finding, Plan

_TABLE_DTYPES = {
    str(dtype): dtype for dtype in (pl.Float64, pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt64, pl.String, pl.Boolean)
}


def value_to_data(value: Any) -> Any:
    """Tag what JSON lacks: dates, infinities, and mappings whose keys aren't all text."""
    if isinstance(value, Mapping):
        return {"pairs": [[value_to_data(key), value_to_data(item)] for key, item in value.items()]}
    if isinstance(value, float) and math.isinf(value):
        return {"infinity": 1 if value > 0 else -1}
    if isinstance(value, list | tuple | range):
        return [value_to_data(item) for item in value]
    plain, type_ = typed(value)
    if type_ == "other":
        raise ParameterError(f"{value!r} can't be saved: it is not plain data.")
    return {"date": plain.isoformat()} if type_ == "date" else plain


def value_from_data(data: Any) -> Any:
    match data:
        case {"pairs": pairs}:
            return {value_from_data(key): value_from_data(item) for key, item in pairs}
        case {"infinity": sign}:
            return sign * math.inf
        case {"date": text}:
            return dt.datetime.fromisoformat(text)
        case list():
            return [value_from_data(item) for item in data]
    return data


def plan_to_data(plan: Plan) -> dict[str, Any]:
    position = {node: i for i, node in enumerate(plan.nodes)}
    data: dict[str, Any] = {
        "training_columns": list(plan.training_columns),
        "remarks": [{"node": position[x], "texts": list(texts)} for x, texts in plan.remarks.items() if x in position],
        "dropped": [dropped._asdict() for dropped in plan.dropped],
        "findings": [finding._asdict() for finding in plan.findings],
    } | _expressions_to_data(plan.outputs)
    for x in plan.leaves:
        aliases = [list(pair) for pair in plan.aliases.get(x.name, {}).items()]
        data["nodes"][position[x]] |= _given(aliases=aliases, levels=list(plan.levels.get(x.name, ())))
    return data


def _expressions_to_data(outputs: Sequence[Expr]) -> dict[str, Any]:
    position = {node: i for i, node in enumerate(walk(outputs))}
    tables = {table: i for i, table in enumerate({x.table: None for x in position if isinstance(x, Lookup)})}
    links = by_link(x.aggregation for x in position if isinstance(x, Attached))
    places = {x: [i, j] for i, aggregations in enumerate(links.values()) for j, x in enumerate(aggregations)}

    def entry(node: Expr) -> dict[str, Any]:
        args = [position[arg] for arg in node.args]
        if isinstance(node, Attached):
            return {"attached": node.name, "at": places[node.aggregation]} | _given(format=node.format.to_data())
        if isinstance(node, Input):
            return {"input": node.name, "type": node.type} | _given(format=node.format.to_data())
        if isinstance(node, Const):
            return {"const": value_to_data(node.value), "type": node.type}
        if isinstance(node, Call):
            return {"op": node.operator.name, "args": args, "options": value_to_data(list(node.options))}
        if isinstance(node, Lookup):
            return {"lookup": tables[node.table], "column": node.column, "args": args}
        assert isinstance(node, Feature)
        learnt = {what: value_to_data(value) for what, value in node.learnt.items()}
        return {
            "feature": node.name,
            "args": args,
            "step": node.step,
            "sentence": node.sentence,
            "learnt": learnt,
        } | _given(family=node.family, from_target=node.from_target)

    return {
        "outputs": [position[x] for x in outputs],
        "nodes": [entry(node) for node in position],
        "tables": [
            {"keys": list(map(_column_to_data, table.keys)), "values": list(map(_column_to_data, table.values))}
            for table in tables
        ],
    } | _given(links=[_link_to_data(*pair) for pair in links.items()])


def _link_to_data(link: Link, aggregations: Sequence[Aggregation]) -> dict[str, Any]:
    """`rows` and `events` each start with the keys and the time. Values and filters are positions in `events`."""
    events = [*link.event_columns, *event_columns(aggregations)]
    position = {x: i for i, x in enumerate(events)}
    return {
        "name": link.name,
        "keys": len(link.keys),
        "delay": link.delay,
        "unit": link.unit,
        "rows": _expressions_to_data(link.row_columns),
        "events": _expressions_to_data(events),
        "aggregations": [
            {"statistic": x.statistic, "type": x.type}
            | {name: position[y] for name, y in (("value", x.value), ("where", x.where)) if y is not None}
            | _given(window=x.window, ago=x.ago, lag=x.lag, half_life=x.half_life)
            for x in aggregations
        ],
    }


def plan_from_data(data: Mapping[str, Any]) -> Plan:
    """Every node goes through its constructor's checks, so edited data can't make an ill-formed plan."""
    nodes = _nodes_from_data(data)
    inputs = {x.name: data["nodes"][i] for i, x in nodes.items() if isinstance(x, Input)}
    aliases = {name: dict(entry.get("aliases", ())) for name, entry in inputs.items()}
    levels = {name: [str(level) for level in entry.get("levels", ())] for name, entry in inputs.items()}
    outputs = [node for i in data["outputs"] if isinstance(node := nodes[i], Column)]
    remarks = {x: list(remark["texts"]) for remark in data["remarks"] if isinstance(x := nodes[remark["node"]], Column)}
    dropped, findings = [Dropped(**d) for d in data["dropped"]], [Finding(**f) for f in data["findings"]]
    plan = Plan(list(data["training_columns"]), outputs, aliases, remarks, dropped, findings, levels)
    if len(set(plan.names)) < len(data["outputs"]):
        raise ValueError("its columns don't fit together")
    return plan


def _nodes_from_data(data: Mapping[str, Any]) -> dict[int, Expr]:
    tables = [
        LookupTable(pl.DataFrame(map(_column_from_data, table["keys"] + table["values"])), len(table["keys"]))
        for table in data["tables"]
    ]
    links = [_aggregations_from_data(link) for link in data.get("links", ())]
    nodes: dict[int, Expr] = {}
    for position, entry in enumerate(data["nodes"]):
        args = [nodes[i] for i in entry.get("args", ())]
        match entry:
            case {"input": str(name), "type": type_} if type_ in get_args(Type):
                nodes[position] = Input(name, type_, Format(**entry.get("format", {})))
            case {"attached": str(name), "at": [int(link), int(aggregation)]}:
                nodes[position] = Attached(name, links[link][aggregation], Format(**entry.get("format", {})))
            case {"const": value, "type": type_} if type_ in get_args(Type):
                nodes[position] = Const(value_from_data(value), type_)
            case {"op": str(name), "options": list(options)}:
                nodes[position] = call(name, *args, *value_from_data(options))
            case {"lookup": int(table), "column": int(column)} if len(args) == len(tables[table].keys):
                nodes[position] = Lookup(args, tables[table], column)
            case {"feature": str(name), "step": str(step), "sentence": str(sentence), "learnt": dict(learnt)}:
                learnt = {what: value_from_data(value) for what, value in learnt.items()}
                family, from_target = entry.get("family"), entry.get("from_target") is True
                nodes[position] = Feature(name, args[0], step, sentence, learnt, family, from_target=from_target)
            case _:
                raise ValueError(f"node {position} is not understood")
    return nodes


def _aggregations_from_data(data: Mapping[str, Any]) -> list[Aggregation]:
    def outputs(part: str) -> tuple[Expr, ...]:
        return tuple(map(_nodes_from_data(data[part]).__getitem__, data[part]["outputs"]))

    rows, events, keys = outputs("rows"), outputs("events"), operator.index(data["keys"])
    if len(rows) - keys not in (0, 1):
        raise ValueError("a link's keys are miscounted")
    cutoff, time = (rows[keys], events[keys]) if len(rows) > keys else (None, None)
    delay, unit = operator.index(data["delay"]), operator.index(data["unit"])
    link = Link(str(data["name"]), rows[:keys], events[:keys], cutoff, time, delay, unit)
    aggregations = []
    for entry in data["aggregations"]:
        value, where = (events[entry[name]] if name in entry else None for name in ("value", "where"))
        numbers = {name: operator.index(entry[name]) for name in ("window", "ago", "lag", "half_life") if name in entry}
        aggregations.append(Aggregation(link, str(entry["statistic"]), entry["type"], value, where, **numbers))
    return aggregations


def _given(**entries: Any) -> dict[str, Any]:
    return {key: value for key, value in entries.items() if value}


def _column_to_data(column: pl.Series) -> dict[str, Any]:
    dtype = str(column.dtype) if str(column.dtype) in _TABLE_DTYPES else "Int64"
    return {"name": column.name, "dtype": dtype, "data": column.to_list()}


def _column_from_data(data: Mapping[str, Any]) -> pl.Series:
    return pl.Series(data["name"], data["data"], dtype=_TABLE_DTYPES[data["dtype"]])
