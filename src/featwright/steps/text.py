"""Text and mixed values."""

from __future__ import annotations

from dataclasses import KW_ONLY

from featwright.expr import Column, call
from featwright.expr.printing import shown
from featwright.fitting.table import Output, Table
from featwright.steps.base import AddingStep, Outputs


class Extract(AddingStep):
    """Add what a pattern's first group captures (or its whole match), as `name` or `<column>_extract`.

    Patterns are RE2. No match, and an empty capture, give a gap. `number=True` reads it as a number.
    """

    pattern: str
    _: KW_ONLY
    name: str | None = None
    number: bool = False

    def learn(self, x: Column, table: Table) -> Outputs:
        found = call("extract", x, self.pattern)
        return Output(
            call("number", found) if self.number else found,
            f"The {'number in' if self.number else 'part of'} {x.name} that matches {shown(self.pattern)}.",
            tag=None if self.suffix else "extract",
            name=self.name or "",
            named_by_user=self.name is not None,
        )
