"""RE2 patterns, respelt for databases that have other engines."""

from featwright.expr.sql.regex.spelling import spelt

__all__ = ["spelt"]
