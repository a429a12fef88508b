"""Moved to `migration`."""

from featwright.report.migration import migrate_report

__all__ = ["migrate_report"]
