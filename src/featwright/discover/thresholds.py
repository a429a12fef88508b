"""Every number that tunes discovery, with its reason. Gains are shares of the loss, and z-scores standard errors.

The reasons say why each exists. The values were tuned together on the tables of benchmarks/discovery.py.
"""

from typing import NamedTuple


class SearchEffort(NamedTuple):
    rows: int  # searched
    columns: int  # combined in pairs
    picks: int  # proposed by each family
    rounds: int  # through all families
    wide_features: int  # of a wide table's features, those that the models are trained on


EFFORTS = {
    "quick": SearchEffort(rows=5_000, columns=16, picks=6, rounds=1, wide_features=40),
    "normal": SearchEffort(rows=20_000, columns=60, picks=12, rounds=1, wide_features=80),
    "thorough": SearchEffort(rows=60_000, columns=120, picks=16, rounds=2, wide_features=150),
}

# The sample and its splits
FOLDS = 4  # more would bring encodings nearer to leave-one-out, from which trees can work out a row's target
MAX_FEATURES = {"trees": 50, "linear": 200}  # a linear model needs a column for each bend that trees find alone
MIN_ROWS, MIN_TRAIN_ROWS = 50, 10  # of the sample and of a split: with fewer, no gain can be measured
MAX_SAMPLED_VALUES, MIN_SAMPLED_ROWS = 6_000_000, 2_000  # a wide table gives up rows to fit in memory
SMALL_ROWS = 3_000  # below this, every row is needed for validation, and luck is a greater risk
LARGE_ROWS = 15_000  # from here on, two splits measure a gain well enough
SPLITS = {"small": 6, "medium": 4, "large": 2}  # at most
FORWARD_SPLITS = {"small": 3, "medium": 2, "large": 2}  # of the later half: the earlier has too little to train on

# Keeping a batch
MIN_GAIN = 0.001  # less is not worth a column
MIN_Z = 0.8  # of a batch that skips screening: few do, and each for a reason
MIN_Z_SCORE = 0.3  # a linear estimate rarely misleads
SCREENED_MIN_Z, Z_PER_MARGIN = (0.2, 1.4), 0.6  # from a clear win in screening to a narrow one
VETO_Z = -1.0  # a metric of labels refuses only what clearly harms it
EXTRA_Z_IF_SMALL = 0.4  # with few rows, a batch helps by luck as often as it truly helps
MIN_Z_FORWARD, MIN_SCREENED_Z_FORWARD = 1.0, 0.6  # with time, a gain has to hold from one period to the next
MIN_Z_TREND, MIN_TREND_GAIN = 2, 0.02  # validation flatters a trend, as it looks only a little way ahead
MIN_PERIODS = 3  # with fewer to validate on, their spread says too little
BASELINE_Z = 2  # by which the final model must beat a constant prediction
MIN_OWN_GAIN, MIN_OWN_Z = 0.0005, 0.5  # of each candidate in a batch: with less it only rode along
RETRY_DIVISOR = 3  # with several rounds or with time, the best third of a failed batch gets a second test
JACKKNIFE_BLOCKS = 40  # enough for a standard error, and each costs a pass of the metric
WIDE_FEATURES, WIDE_FIRST_CUT = 150, 3  # a table with more is narrowed, from 3 times as many as are kept

# The quick models
SMALL_TRAIN_ROWS = 2_500  # below this, smaller trees do as well, and a choice of penalties is cheap and needed
COLUMN_SHARE, MAX_TREE_COLUMNS = 0.6, 40  # that each tree may use: the usual share, and a bound on its cost
# With these, and no bagging, two models differ less by chance. A row of a class weighs a quarter at most.
LEAF_PENALTY, CLASS_LEAF_PENALTY = 15.0, 2.0
MAX_BOOSTED_CLASSES = 20  # with more, a forest is many times quicker
FOREST = {"n_estimators": 24, "min_samples_leaf": 3, "max_features": 0.6}  # enough to tell features apart
FOREST_SMOOTHING = 0.05  # the share of probability that is spread evenly, as a forest gives most classes none
MAX_LOG_STEP = 4  # of one tree under a log link, where a leaf of zeros would run off to minus infinity
BINNING_ROWS = 4_000  # LightGBM's default of all rows would take as long as the training
LEARNING_RATE = 0.25  # high, to need few trees
MAX_BIN, COARSE_MAX_BIN = 127, 63  # coarse for few rows or many classes
LEAVES, FEW_LEAVES, MANY_CLASS_LEAVES = 24, 12, 8  # few for few rows, or where there is a tree for each class
LEAVES_PER_TABLE, LEAF_ROWS = 40, (2, 20)  # a leaf needs a 40th of the rows, within these bounds
TREE_BATCHES = (1, 1, 2, 2, 2, 3, 3, 4, *[6] * 5, *[10] * 6)  # trees between evaluations, which are dear
MULTICLASS_BATCHES = 15  # of those, as each round grows several trees
PATIENCE = 10  # trees without a gain
WEAK_PROGRESS = 0.8  # the weak model has made this share of the strong one's progress
PENALTIES, SMALL_PENALTIES = (10.0,), (600.0, 100.0, 15.0)  # with many rows the penalty hardly matters
RIDGE_DIVISOR = 3  # squared error needs less penalty than log loss
LINEAR_CLIP = 6  # standard deviations: one wild value would otherwise decide a linear prediction

# Screening
SCREENED_ROWS = 14_000  # more would add time and little certainty
RESIDUAL_QUANTILE = 0.98  # larger residuals are clipped, or a few rows would decide everything
MIN_MEAN_SHARE = 0.01  # of the mean target: under a deviance, a lower prediction would blow its residual up
SHRINK_ROWS = 4  # added to each bin, so that tiny bins count for little
MAX_CONTRASTS = 4  # among many classes: each costs a pass
BINS, BIN_DIVISOR = (2, 24), 3  # bounds on sqrt(rows) / 3, so that bins grow in both number and size
FALSE_POSITIVE_RATE = 0.3  # for the best of a family by chance; high, as cross-validation follows
LENIENCE = 0.8  # a near miss is worth cross-validating
MIN_SCREENED_GAIN, MIN_LINEAR_SCREENED_GAIN = 3e-4, 1.5e-4  # several such can add up to MIN_GAIN
OPERATION_DISCOUNT = 0.85  # for each further operation: of near equals, the simplest is then picked on every seed
SHORTLIST_SPARE, LINEAR_SHORTLIST = 4, 200  # runners-up that are scored again after each pick
LINEAR_LENIENCE = 0.7  # a near miss may pass once another pick is projected out
SCREENING_RIDGE, RIDGE_PER_ROW = 3, 1e-3  # a column that is nearly spanned already would get a wild weight
UNUSED_DISCOUNT = 4  # a screened gain overstates importance, when unused columns are ranked among used ones
# How much of what a pick explains is taken out of the residuals. The less, the more of its relatives can follow it.
OVERLAP_CODES, OVERLAP_FORMULAS, OVERLAP_GROUPS, OVERLAP_SIMPLE = 0.3, 0.4, 0.5, 0.7

# Categories and keys
FEW_LEVELS = 30  # up to here a column is coded or gets dummies; beyond, it is target-encoded, or continuous
MAX_DUMMIES = 100  # over all columns, as a linear fit is cubic in them
MAX_ENCODED_CLASSES = 10  # a target encoding needs a column for each class
MIN_COUNT = 2  # rows of a level that is stored: with one, a saved recipe would hold that row's own values
LOG_ODDS_STEP = 0.4  # rounding, without which trees can tell a training row's fold by the last digits
BEYOND_DOUBT_Z = 4  # for decisions that no cross-validation checks
MIN_RANKED_ROWS, MIN_RANKED_SHARE = 8, 0.9  # no one row can place such a level, and they must hold most rows
ADJUST_ROWS, ADJUST_COLUMNS = 8_000, 80  # adjusted ranks are noisier than means on fewer rows, and slow on more columns
RANKED_CROSS_ROWS, RANKED_CROSS_SHARE = 25, 0.97  # a cross whose cells are all large is ranked, like a small category
UNIQUE_SHARE, NUMBER_UNIQUE_SHARE = 0.9, 0.1  # a key with more levels per row hardly repeats
MIN_KNOWN_SHARE = 0.05  # of validation rows whose key occurs in training: a later day's or a new person's doesn't
CODE_GAIN_RATIO = 2  # a whole number is a code if its exact values explain twice what its ranges do

# What a number means
PROBE_ROWS = 1_000  # enough to see how a column is written
SCALE_LEVELS = 12  # whole numbers with so few values are ratings, unless they look like counts
SMALL_COUNT, THIN_TAIL = 30, 0.1  # a count's largest values are rare: this share of its commonest's rows, or less
DENSE_SHARE = 0.7  # of the whole numbers up to its largest, those that a numbering uses
YEARS, DAYS_IN_YEAR = (1_700, 2_100), 366
CALENDAR_ENDS = (23, 24, 31, 52, 53, 59, 365, 366)  # of hours, days, weeks and minutes that are spread evenly
JUMPING_SHARE, JUMPING_SHARE_OF_RUN = 0.5, 0.15  # of what its values explain, the part that their ranges don't
CODE_DIGITS_FROM, CODE_REPEAT_RATIO = 10_000, 40  # long numbers that repeat so much more often than by chance
MOSTLY_ZERO_SHARE = 0.25  # of a sparse amount, such as spending
SIZE_RATIO, SPARSE_SIZE_RATIO = 2, 10  # within which neighbouring columns may share a unit
RELATED_CORRELATION = 0.5  # whole numbers of one size are common, so they must also move together
DEGREE_DECIMALS, MIN_DEGREES = 3, 5  # coordinates that aren't named so are precise, and unlike shares
REGION_SPREAD = 1 / 8  # a region's coordinates vary little for their size
MAX_AXIS_RATIO = 4  # between the spreads of a point's two coordinates

# Families. Most numbers here bound a cost that grows with the square of the columns.
MAX_ROW_SET, MAX_ROW_SETS = 300, 12  # more columns make unreadable SQL
MAX_TOTAL_TERMS, MAX_SERIES = 8, 24  # of a total that is written out in a formula, and of a trend
NAMED_COLUMNS = 4  # in the sentence of a linear estimate
ROW_RIVALS = 12  # of a set's columns, those that its statistic must beat
FLAG_LEVELS = 3  # a column with so few values has no meaningful group mean
FORMULA_STAGES = ((1_200, 150), (4_800, 40))  # successive halving: rows looked at, and formulas that go on
FORMULA_MARGIN = 1.05  # by which a formula must beat its parts, as the best of many is lucky
MAX_SPREAD_RATIO = 12  # in a sum of more unequal terms, the smaller is lost
NEARLY_CONSTANT_SHARE = 0.9  # of rows with one value: as a factor or a group, such a column changes too few of them
MAX_DIVISOR_ZEROS = 0.3  # each gives a missing value
EXTENDED_PAIRS, DISTANCE_SIDES = 4, 8  # the best that get a further column
RESIDUAL_NUMBERS, RESIDUAL_PICKS = 12, 3  # top-ranked, and few, as ratios and differences come first
RESIDUAL_CORRELATION = (0.8, 0.9999)  # with less, trees separate the two columns themselves; with more, it is rounding
FRAGMENT_LETTERS, FRAGMENT_ROWS = 4, 3_000  # shorter ones occur in unrelated words
FRAGMENTS_EXAMINED, FRAGMENT_SPELLINGS, MAX_FRAGMENTS = 200, 30, 60  # the commonest, to bound the time
NEAR_SPELLING, MIN_MISSPELT_SHARE = 0.7, 0.2  # with fewer other spellings, the word itself does as well
MIN_RATING_LEVELS = 5  # with fewer, a level is as likely a category's number
KNOT_QUANTILES = (0.03, 0.1, 0.25, 0.4, 0.55, 0.7, 0.85, 0.95, 0.99)  # closer in the tails, where curves bend
CURVE_COLUMNS = 40  # top-ranked: each gives a dozen drafts
MIN_LOG_RATIO = 3  # of maximum to minimum: over a narrower range a logarithm is nearly a line
ROUNDED_KNOT_RANGE = 0.2  # of a knot's size: in a narrower column, such as years, three digits can't tell knots apart
MIN_FLAG_SHARE = 0.02  # of rows on either side of a flag
PRODUCT_NUMBERS, PRODUCT_KEYS, PRODUCT_CATEGORIES, PRODUCT_LEVELS = 20, 12, 5, 3  # top-ranked factors
PLANE_NUMBERS, MAX_PLACES = 4, 3  # numbers that are paired as planes, and points on a map
DISTANCE_PICKS, NEARBY_PICKS = 3, 2  # more would say the same
CENTRE_ROWS, CENTRE_STEP, CENTRE_GRIDS = 3_000, 0.8, (2, 1, 1, 1)  # first step in deviations; each grid's radius
TRIED_PER_CENTRE, TRIED_PER_PLANE = 40, 1_000  # a fitted centre, or a plane that is no map, faces a higher bar
CELL_ROWS, GRID_SIDE = 5, (3, 60)  # of the grid that screens a plane
TESTED_ROTATIONS = 2  # of its grids: more only smooth a feature that has proved itself, and each takes as long
PLANE_SETTINGS = {"levels": 4, "rotations": 4, "smoothing": 8}  # a plane that is no map has no fine detail
CROSS_PICKS = 4  # for trees, which find most interactions themselves
CROSSED_SHARE, CROSSED_NUMBERS = 0.2, 8  # of the effort's columns, the categories that are crossed; and binned numbers
CROSS_BINS, SMALL_CROSS_BINS = 8, 4  # coarse, to leave rows in each cell
CROSS_PAIRS, CROSS_EXTENDED, CROSS_TRIPLES = 20, 3, 6  # shortlisted; given a third key; shortlisted of those
CROSSED_CODES, MIN_CODE_CROSSES = 8, 3  # these help only as a crowd
MIN_REFINEMENT, MAX_SINGLE_SHARE = 1.1, 0.75  # a cross must be finer than its keys, yet not nearly an id
GROUP_KEYS, GROUP_NUMBERS = 10, 9  # top-ranked: each pair gives up to three drafts
CONTEXT_KEYS, CONTEXT_NUMBERS, CONTEXT_PICKS = 3, 16, 5  # few, as these group means skip screening
CONTEXT_ROWS = 4  # in each level, for a mean to be steadier than one value
CONTEXT_VARIANCE = (0.25, 0.95)  # explained by the key: with less the mean is noise, with more it is the number itself
SCORE_TERMS, SCORE_WEIGHTS, SCORE_CLASSES = 80, 700, 12  # bounds on the fit's time: terms, terms x classes, classes
SCORE_TEXT_LEVELS, SCORE_WORD_SHARE = 300, 1 / 3  # text with so many values enters by its words, up to this share
SCORE_KEY_LEVELS = 5  # a number with no more gets a knot at each value anyway
SCORE_KEYS, SCORE_NUMBERS, SCORE_FORMULAS, SCORE_CROSSES = 8, 16, 8, 12  # further terms that residuals may call for
SCORE_PRODUCTS, SCORE_PRODUCT_DIVISOR = 10, 3  # sqrt(rows) / 3 numbers get pairwise terms, up to 10
SCORE_EFFECTS = 3  # few, as they skip screening
HOPELESS_SCORE, RIVAL_SCORE = -0.08, -0.02  # its own gain over the trees: worse only misleads them, better has merit
