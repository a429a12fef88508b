"""Whether a DataFrame gives the same values each time that it is computed."""

from __future__ import annotations

from typing import Any

from pyspark.sql import DataFrame

from featwright.engines.spark.versions import is_connect

# Classes of Spark's logical plan that read stored rows, or compute each row by itself. Any other may add floats up
# in an order that changes from run to run.
_ROW_WISE = {
    "DataSourceV2Relation", "Filter", "HiveTableRelation", "Join", "LocalRelation", "LogicalRelation", "Project",
    "Range", "Repartition", "RepartitionByExpression", "ResolvedHint", "Sort", "SubqueryAlias", "Union", "View",
}  # fmt: skip


def is_repeatable(frame: DataFrame) -> bool:
    """False unless the logical plan proves it. Spark Connect doesn't give its clients that plan."""
    if is_connect(frame):
        return False
    plan = frame._jdf.queryExecution().analyzed()
    return bool(plan.deterministic() and plan.subqueriesAll().isEmpty() and _is_row_wise(plan))


def _is_row_wise(plan: Any) -> bool:
    children = plan.children()
    return plan.getClass().getSimpleName() in _ROW_WISE and all(
        _is_row_wise(children.apply(i)) for i in range(children.size())
    )
