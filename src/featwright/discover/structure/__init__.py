"""What raw values hold besides themselves: numbers, dates, places, the parts of codes, titles, grades, words.

Values decide; names play no part. Each part is a candidate, made by real steps. Those with `is_default`
stand in for a column that no model could use as it is. The others are kept only if they lower the loss.
"""

from featwright.discover.structure.reader import StructureReader

__all__ = ["StructureReader"]
