"""The grammars for values that are written as text, and the format that training learns for each input column.

The file reader, the engines, the steps and discovery all read text through this package. Its patterns stay within
what Python, Polars and RE2 match alike, so the same ones go into SQL.
"""

from featwright.parsing.amounts import Mark
from featwright.parsing.dates import Order
from featwright.parsing.formats import Format

__all__ = ["Format", "Mark", "Order"]
