"""Statistics of a row's events as SQL, in time that grows in step with the number of events.

Events and rows are put in one table (`UNION ALL`), and a row reads running aggregates of the events before it. A
sliding frame would be simpler, but PostgreSQL and Spark recompute it for every row, which is quadratic. So time is
cut into blocks as long as the window. A window is then the start of one block and the end of the one before, and
each of those two parts is a running aggregate.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal

from featwright.expr import Expr
from featwright.expr.sql.dialects import Dialect
from featwright.plan.history import MAX_HALF_LIVES, Aggregation, Link

# In order. Each is one part of the query, and adds columns to the one before. Rows join the events after "marks".
Stage = Literal["values", "marks", "positions", "terms", "running", "groups", "picks"]
_EVENT_STAGES: tuple[Stage, ...] = ("values", "marks")
_UNION_STAGES: tuple[Stage, ...] = ("positions", "terms", "running", "groups", "picks")
_SO_FAR = "ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW"


class LinkQuery:
    """The query for one link's aggregations.

    Its events have the columns `key0`, `key1`, ..., the ticks `t`, and those that `columns` names.
    """

    def __init__(self, link: Link, columns: Mapping[Expr, str], dialect: Dialect) -> None:
        self.link, self.columns, self.dialect = link, columns, dialect
        self.keys = [f"key{i}" for i in range(len(link.keys))]
        self._stages: dict[Stage, dict[str, str]] = {stage: {} for stage in (*_EVENT_STAGES, *_UNION_STAGES)}
        self._count = 0

    def add(self, stage: Stage, hint: str, sql: str) -> str:
        """The name of a column that holds this. The same SQL is added once."""
        if sql not in self._stages[stage]:
            self._count += 1
            self._stages[stage][sql] = f"{hint}_{self._count}"
        return self._stages[stage][sql]

    def over(self, partition: Sequence[str] = (), order: str = "") -> str:
        by = ", ".join([*self.keys, *partition])
        return f"OVER ({' '.join(filter(None, [by and f'PARTITION BY {by}', order and f'ORDER BY {order}']))})"

    def parts(self, name: str, events: str, rows: str, row_columns: Sequence[str], results: Sequence[str]) -> list[str]:
        """Parts of a WITH clause. The last is `name`: the keys, the cutoff `t`, and `result0`, `result1`, ..."""
        parts: list[str] = []
        link_columns = [*self.keys, *["t"] * (self.link.time is not None)]

        def part(suffix: str, body: str) -> str:
            if suffix and self.dialect.name == "spark":  # which is slow to plan a long chain of CTEs
                return f"(\n  {body}\n) AS part{suffix}"
            parts.append(f"{name}{suffix} AS (\n  {self.dialect.choose(body)}\n)")
            return name + suffix

        def items(stage: Stage) -> list[str]:
            return [f"{sql} AS {column}" for sql, column in self._stages[stage].items()]

        def extended(source: str, stages: Sequence[Stage]) -> str:
            for stage in filter(self._stages.get, stages):
                source = part(f"_{stage}", _select(["*", *items(stage)], source))
            return source

        source = part("_values", _select([*link_columns, *items("values")], events, link_columns))
        outputs = [*link_columns, *(f"{sql} AS result{i}" for i, sql in enumerate(results))]
        if self.link.time is None:
            grouped = f"\n  GROUP BY {', '.join(self.keys)}" * bool(self.keys)
            part("", _select(outputs, part("_totals", _select([*self.keys, *items("running")], source) + grouped)))
            return parts
        source = extended(source, ["marks"])
        own = [column for stage in _EVENT_STAGES for column in self._stages[stage].values()]
        cutoffs = _select([f"DISTINCT {row_columns[0]}", *row_columns[1:]], rows, row_columns)
        union = (
            f"{_select([*link_columns, '0 AS is_row', *own], source)}\n  UNION ALL\n"
            f"  SELECT {', '.join([*row_columns, '1', *['NULL'] * len(own)])} FROM {part('_cutoffs', cutoffs)}"
        )
        part("", _select(outputs, extended(part("_union", union), _UNION_STAGES)) + "\n  WHERE is_row = 1")
        return parts


def _select(items: Sequence[str], source: str, not_null: Sequence[str] = ()) -> str:
    condition = " AND ".join(f"{column} IS NOT NULL" for column in not_null)
    return "SELECT\n    " + ",\n    ".join(items) + f"\n  FROM {source}" + f"\n  WHERE {condition}" * bool(condition)


class Window:
    """One aggregation's events in SQL. Each method gives an expression for the last part of the query."""

    def __init__(self, query: LinkQuery, aggregation: Aggregation, as_number: bool, keeps_missing: bool) -> None:
        self.query, self.aggregation = query, aggregation
        x, where = aggregation.value, aggregation.where
        tests = [] if where is None else [query.columns[where]]
        self._value = "1" if x is None else query.columns[x]
        if x is not None and x.type == "boolean":  # PostgreSQL has no max of booleans
            self._value = f"CAST({self._value} AS INTEGER)"
        if as_number and x is not None and x.type != "number":
            self._value = f"CAST({self._value} AS <number>)"
        self._collation = "<by_code_point>" * (x is not None and x.type == "text")
        self._value = _only_if(tests, self._value)
        self._time = _only_if(tests if x is None or keeps_missing else [*tests, f"{query.columns[x]} IS NOT NULL"], "t")

    @property
    def value(self) -> str:
        """A column that is null in the rows, and in the events that don't count."""
        return self.query.add("values", "value", self._value)

    @property
    def time(self) -> str:
        return self.query.add("values", "time", self._time)

    def count(self) -> str:
        return f"({' + '.join(self._parts('count', self.value))})"

    def sum(self) -> str:
        return f"({' + '.join(f'coalesce({part}, 0)' for part in self._parts('sum', self.value))})"

    def mean(self) -> str:
        return f"{self.sum()} / nullif({self.count()}, 0)"

    def extreme(self, function: Literal["min", "max"], column: str | None = None) -> str:
        parts = self._parts(function, column or self.value)
        return parts[0] if len(parts) == 1 else f"{'least' if function == 'min' else 'greatest'}({', '.join(parts)})"

    def std(self) -> str:
        spread = f"sqrt({self._joint_spread(self.value, self.value)} / ({self.count()} - 1))"
        return f"CASE WHEN {self._varies(self.value)} THEN {spread} WHEN {self.count()} > 1 THEN 0 END"

    def slope(self) -> str:
        time = self.query.add("terms", "time", f"CAST({self.time} AS <number>)")
        slope = f"{self._joint_spread(time, self.value)} / nullif({self._joint_spread(time, time)}, 0)"
        return f"CASE WHEN {self._varies(self.time)} THEN {slope} * {self.aggregation.link.unit} END"

    def age(self, function: Literal["min", "max"]) -> str:
        return f"CAST(t - {self.extreme(function, self.time)} AS <number>) / {self.aggregation.link.unit}"

    def decayed_mean(self) -> str:
        return f"{self._decayed(self.value)} / nullif({self._decayed('1')}, 0)"

    def decayed_sum(self) -> str:
        age = self.aggregation.min_age
        half_lives = age / (self.aggregation.half_life or 1)
        delayed = self.query.dialect.literal(2.0**-half_lives if half_lives < MAX_HALF_LIVES else 0.0)
        return (
            f"{self._decayed(self.value)} * {self._weight(f'{self._block(age)} - {self._position(age)}')} * {delayed}"
        )

    def distinct(self) -> str:
        """As in `Ranges.distinct`: the runs of a value that have opened, less those that have closed."""
        query, value, length = self.query, self.value, self.aggregation.length
        if query.link.time is None:
            return query.add("running", "distinct", f"count(DISTINCT {value})")

        def runs(neighbour: str, age: int) -> str:
            other = f"{neighbour}(t) {query.over([value], 't')}"
            apart = f"{other} IS NULL" if length is None else f"coalesce(abs(t - {other}) >= {length}, TRUE)"
            return self._count_so_far(query.add("marks", "run", _only_if([f"{value} IS NOT NULL", apart], "1")), age)

        age = self.aggregation.min_age
        return runs("lag", age) + ("" if length is None else f" - {runs('lead', age + length)}")

    def last(self) -> str:
        """Events are numbered. A row takes the number of the one that it wants, and so shares a partition with it."""
        query, aggregation, value = self.query, self.aggregation, self.value + self._collation
        if query.link.time is None:
            found = self.extreme("max", value)
        else:
            numbering = query.over([f"{self.time} IS NULL"], f"t, {value} NULLS FIRST")
            number = query.add("marks", "number", _only_if([f"{self.time} IS NOT NULL"], f"row_number() {numbering}"))
            wanted = self._count_so_far(self.time, aggregation.min_age) + f" - {aggregation.lag - 1}" * (
                aggregation.lag > 1
            )
            over = query.over([query.add("groups", "pair", f"CASE WHEN is_row = 1 THEN {wanted} ELSE {number} END")])
            found = query.add("picks", "last", f"max({value}) {over}")
            if aggregation.length is not None:
                time = query.add("picks", "time", f"max({self.time}) {over}")
                found = _only_if([f"{time} > t - {aggregation.min_age + aggregation.length}"], found)
        return f"{found} = 1" if aggregation.type == "boolean" else found

    def _position(self, age: int) -> str:
        """Events stay at their time, and rows move back to the time of the latest event that is this old."""
        return self.query.add("positions", "position", f"CASE WHEN is_row = 1 THEN t - {age} ELSE t END")

    def _block(self, age: int) -> str:
        """The start of the position's block. The remainder of a negative number is negative in SQL."""
        position, length = self._position(age), self.aggregation.length
        return self.query.add("terms", "block", f"{position} - ({position} % {length} + {length}) % {length}")

    def _count_so_far(self, column: str, age: int) -> str:
        over = self.query.over(order=f"{self._position(age)}, is_row {_SO_FAR}")
        return self.query.add("running", "count", f"count({column}) {over}")

    def _parts(self, function: str, arguments: str) -> list[str]:
        """An aggregate over the window: over all of it, or over its later part and its earlier part."""
        age, length, over = self.aggregation.min_age, self.aggregation.length, self.query.over
        if self.query.link.time is None:
            frames = [""]
        elif length is None:
            frames = [over(order=f"{self._position(age)}, is_row {_SO_FAR}")]
        else:
            frames = [
                over([self._block(age)], f"{self._position(age)}, is_row {_SO_FAR}"),
                over([self._block(age + length)], f"{self._position(age + length)} DESC, is_row DESC {_SO_FAR}"),
            ]
        return [self.query.add("running", function, f"{function}({arguments}) {frame}".strip()) for frame in frames]

    def _varies(self, column: str) -> str:
        """Exactly, whereas a database's variance of equal values may be a little above 0."""
        return f"{self.extreme('max', column)} > {self.extreme('min', column)}"

    def _joint_spread(self, x: str, y: str) -> str:
        """The sum of the products of two columns' deviations from their means."""
        counts = self._parts("count", self.value)
        terms = [f"{n} * {part}" for n, part in zip(counts, self._parts("covar_pop", f"{x}, {y}"), strict=True)]
        if len(counts) > 1:
            steps = " * ".join(f"({' - '.join(self._parts('avg', column))})" for column in (x, y))
            terms.append(f"{steps} * {counts[0]} * {counts[1]} / nullif({self.count()}, 0)")
        return f"({' + '.join(f'coalesce({term}, 0)' for term in terms)})"

    def _weight(self, ticks: str) -> str:
        return f"power(CAST(2 AS <number>), CAST({ticks} AS <number>) / {self.aggregation.half_life})"

    def _decayed(self, value: str) -> str:
        """The weighted total, where an event at the start of the row's block weighs 1."""
        weight = self._weight(f"{self.time} - {self._block(self.aggregation.min_age)}")
        later, earlier = self._parts("sum", f"{value} * {weight}")
        return f"(coalesce({later}, 0) + coalesce({earlier}, 0) * {self._weight(f'-{self.aggregation.length}')})"


def _only_if(tests: Sequence[str], sql: str) -> str:
    return f"CASE WHEN {' AND '.join(tests)} THEN {sql} END" if tests else sql
