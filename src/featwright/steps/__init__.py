"""The steps. Each requests statistics of the training rows, and turns them into expressions."""

from featwright.steps.base import STEPS as STEPS
from featwright.steps.base import AddingStep, ColumnStep, CombiningStep, Step
from featwright.steps.bins import Bin
from featwright.steps.categories import BinaryEncode, CountEncode, GroupRare, HashEncode, OneHot, Ordinal
from featwright.steps.combinations import Cross, Derive, GroupStat, Polynomial, RowStat
from featwright.steps.dates import DateDiff, DateParts
from featwright.steps.evidence import WeightOfEvidence, bin_table
from featwright.steps.history import Aggregate, AsOfJoin, Join, Lag, SeasonalLag, TimeSince
from featwright.steps.holidays import Holidays
from featwright.steps.missing import Impute
from featwright.steps.outliers import Outliers
from featwright.steps.places import Distance, LocalTarget
from featwright.steps.roles import Predictors
from featwright.steps.scaling import Scale
from featwright.steps.scores import LinearScore
from featwright.steps.selection import Drop, Keep, Prune, Select
from featwright.steps.target import TargetEncode
from featwright.steps.target_rank import TargetRank
from featwright.steps.text import Extract, ReadNumber, Split, SplitMixed, TextPart, TextStat, Tokens
from featwright.steps.transforms import Spline, Transform
from featwright.steps.values import IsIn, IsMissing, Recode, Tidy

__all__ = [
    "AddingStep",
    "Aggregate",
    "AsOfJoin",
    "Bin",
    "BinaryEncode",
    "ColumnStep",
    "CombiningStep",
    "CountEncode",
    "Cross",
    "DateDiff",
    "DateParts",
    "Derive",
    "Distance",
    "Drop",
    "Extract",
    "GroupRare",
    "GroupStat",
    "HashEncode",
    "Holidays",
    "Impute",
    "IsIn",
    "IsMissing",
    "Join",
    "Keep",
    "Lag",
    "LinearScore",
    "LocalTarget",
    "OneHot",
    "Ordinal",
    "Outliers",
    "Polynomial",
    "Predictors",
    "Prune",
    "ReadNumber",
    "Recode",
    "RowStat",
    "Scale",
    "SeasonalLag",
    "Select",
    "Spline",
    "Split",
    "SplitMixed",
    "Step",
    "TargetEncode",
    "TargetRank",
    "TextPart",
    "TextStat",
    "Tidy",
    "TimeSince",
    "Tokens",
    "Transform",
    "WeightOfEvidence",
    "bin_table",
]
