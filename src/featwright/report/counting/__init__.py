"""Rows counted into the small, plain data that charts are drawn from."""

from typing import Any

# What one chart shows. Its "type" selects the function in `report.charts` that draws it.
ChartData = dict[str, Any]
