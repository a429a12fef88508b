"""The files of a run in an earlier format, brought up to date as it is loaded. Recipes have their own migration."""

from __future__ import annotations

from featwright.report.migration import migrate_metrics
from featwright.report.report_migration import migrate_report
from featwright.report.run_record import RunRecord
from featwright.tables.documents import Migrations

METRICS: Migrations = {1: migrate_metrics}
REPORT: Migrations = {1: migrate_report}
_UNKNOWN_ROWS = 10_000  # so many that drift makes almost no allowance for sampling noise in training


def for_profiles(record: RunRecord | None) -> Migrations:
    """Format 1 has the number of training rows in metrics.json alone."""
    rows = record.data.rows if record else _UNKNOWN_ROWS
    return {1: lambda profiles: {name: profile | {"rows": rows} for name, profile in profiles.items()}}
