"""Every number that tunes the search of related tables, with its reason."""

from typing import NamedTuple


class RelatedEffort(NamedTuple):
    probes: int  # candidates in the first round, over all tables
    deepened: int  # top-ranked values that get every statistic and window
    repeated: int  # top-ranked candidates whose statistic is tried on other values
    combined: int  # top-ranked candidates that are compared in pairs
    splits: int  # the latest, or the first few, that candidates are ranked on


EFFORTS = {
    "quick": RelatedEffort(probes=250, deepened=3, repeated=4, combined=10, splits=2),
    "normal": RelatedEffort(probes=400, deepened=5, repeated=8, combined=16, splits=2),
    "thorough": RelatedEffort(probes=800, deepened=10, repeated=16, combined=30, splits=4),
}

# Reading a related table
SAMPLED_EVENTS = 50_000  # enough to find common categories and seasons
KIND_EVENTS = 2_000  # enough to tell what a column is
MIN_CATEGORY_EVENTS = 20  # a category is written into the recipe, so it must not single out a few rows
MIN_CATEGORY_SHARE = {True: 0.01, False: 0.001}  # with a time, and without, where there is little else to try
MAX_CATEGORIES = {True: 8, False: 80}  # of one column, likewise
MAX_COMMON_SHARE = 0.98  # a category or a condition that nearly all events have only repeats the count
MIN_ZERO_SHARE = 0.2  # with so many zeros, whether a value is there at all is a fact of its own
MAX_SIGNED_COLUMNS = 6  # in a wider table, products and signs of columns are too many to be likely
MAX_QUANTITY, MAX_PRICE_CORRELATION = 20, 0.1  # a quantity is usually small, and a unit price doesn't grow with it
MIN_POSITIVE_SHARE = 0.95  # of prices, and of values that are compared by a ratio
MAX_MATCHED_COLUMNS, MATCHED_VALUES = 4, 3  # of one table: columns that events must share with the row, and values
MAX_MATCHED_NUMBERS = 31  # whole numbers with so few values, such as hours, can be matched like categories
MAX_CHANGE_SHARE = 0.02  # a column that changes for fewer keys describes the key, and has no history
VALUES_BY_CATEGORY = 2  # of a table without a time: each multiplies the candidates
MEASUREMENT_FLOOR = 0.5  # of its median: a value that stays above it is a measurement, whose total repeats the count
SINGLE_EVENT_SHARE = 0.9  # of events that have their time to themselves, for "the latest" to mean something

# Windows and seasons
HISTORY_QUANTILE = 0.9  # of the rows' lengths of history: longer windows would differ from all time for too few
SHORTEST_SPACINGS, SHORTEST_HISTORY = 2, 0.1  # the shortest window: two events, or this share of a short history
LONGEST_SPACINGS, LONGEST_HISTORY = 100, 0.6  # the longest: beyond either, an all-time window is about the same
LONGEST_HORIZONS = 4  # it also spans several delays or steps between cutoffs, however dense the events are
WINDOW_RATIO, WINDOWS = 3, (4, 6)  # closer lengths give near-duplicates; the fewest and the most
REGULAR_SPREAD = 0.1  # of the rows' mean spacings, between quartiles, in a table with a fixed step
REGULAR_STEPS = 20  # over so many, the number of events at random times varies by more than that
SEASON_PARTS = 52  # a season's window is at least a week of a year, or half an hour of a day
MIN_SEASON_STEPS = 3.5  # events in a season, for it to be more than a lag
MAX_SERIES_STEPS = 5_000  # the latest steps that autocorrelation is measured on
MIN_AUTOCORRELATION, AUTOCORRELATION_Z = 0.3, 4  # of a season, and its rise from the lowest at shorter lags
SEASONS_AVERAGED = 4  # one season ago is a single noisy value
MAX_GROWTH = 2  # over a season: a larger ratio mostly comes from a divisor near 0
LAGS = (1, 2, 3)  # earlier events matter only through means

# Ranking
SIMILARITY_ROWS, MAX_SIMILARITY = 2_000, 0.9995  # by rank correlation: of two such candidates the plainer is enough
MAX_DRIFT = 0.5  # a running total whose ranks follow time so closely will be out of range on later rows
TREES = {  # few columns for each tree, so that similar candidates each get a turn, and the trees are quick
    "learning_rate": 0.15, "num_leaves": 20, "feature_fraction": 0.3, "max_bin": 63, "lambda_l2": 5.0,
}  # fmt: skip
MAX_TREES, PATIENCE = 100, 12  # later trees fit details that the ranking doesn't need
MIN_ROUNDS = 10  # with many classes, each round grows a tree for each, so there are fewer rounds
VALIDATION_WEIGHT = 0.5  # the gain on validation rows is unbiased but noisy, and that on training rows the reverse
SURVIVORS = 70  # of one round, which compete again in the next
REPEATED_VALUES = 14  # top-ranked values of a table that the best statistics are tried on
MAX_PAIRS = 60  # of the top-ranked candidates
BLENDED_VALUES, BLEND_SIZES = 2, (2, 4)  # few, as the sentence grows with each estimate

# Keeping
MAX_FEATURES = {False: 60, True: 120}  # for trees, and for a linear model, which also needs logarithms and flags
SIZES = (0.1, 0.4, 1.0)  # shares of the room that are tested
MIN_Z = 2.0  # against the table alone: the best of hundreds of candidates gains a little by luck
MIN_FEATURE_Z = 2.0  # of one feature's gain on validation rows: below it, features are kept only together
MIN_EXTRA_GAIN = 0.002  # a larger set is steadier on later rows, so it is kept if it may well gain this much
MIN_VALIDATION_SHARE = 0.3  # of a key's or cutoff's training gain: with less in validation, it is overfitted
OWN_SHARE, OWN_ROOM = 0.1, 0.2  # where the table's own columns have this share of the gain, they keep some room
TAIL_SHARE, MIN_TAIL_RATIO = 0.02, 3  # a tail so many times the median would decide a linear fit by itself
MIN_MISSING_SHARE = 0.02  # of rows, for a linear model to get a flag
DEFAULT_VALUES = 3  # of each table, without a search
