"""The search for features from related tables. It runs before the search among a table's own columns."""

from featwright.discover.history.rows import RelatedRows, link_columns
from featwright.discover.history.search import search_related

__all__ = ["RelatedRows", "link_columns", "search_related"]
