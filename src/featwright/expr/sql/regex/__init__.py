"""RE2 patterns, translated for databases that have other regex engines."""

from featwright.expr.sql.regex.spelling import spelt

__all__ = ["spelt"]
