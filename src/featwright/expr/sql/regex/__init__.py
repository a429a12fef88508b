"""RE2 patterns, translated for databases that have other regex engines."""

from featwright.expr.sql.regex.translation import translated

__all__ = ["translated"]
