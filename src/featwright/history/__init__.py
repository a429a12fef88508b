"""Related tables, and the stage that attaches their features to rows before a plan runs, on every engine."""
