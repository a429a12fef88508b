"""Results for people to read: a run's record, summary and report, and the charts and pages of an exploration."""
