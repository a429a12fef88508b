"""The steps. Each says which statistics it needs, and turns the answers into expressions."""

from featwright.steps.base import STEPS, AddingStep, ColumnStep, Step
from featwright.steps.bins import Bin
from featwright.steps.categories import CountEncode, GroupRare, OneHot, Ordinal
from featwright.steps.combinations import Derive, GroupStat
from featwright.steps.dates import DateParts
from featwright.steps.missing import Impute
from featwright.steps.outliers import Outliers
from featwright.steps.scaling import Scale
from featwright.steps.selection import Drop, Keep
from featwright.steps.target import TargetEncode
from featwright.steps.text import Extract
from featwright.steps.transforms import Transform

__all__ = [
    "STEPS",
    "AddingStep",
    "Bin",
    "ColumnStep",
    "CountEncode",
    "DateParts",
    "Derive",
    "Drop",
    "Extract",
    "GroupRare",
    "GroupStat",
    "Impute",
    "Keep",
    "OneHot",
    "Ordinal",
    "Outliers",
    "Scale",
    "Step",
    "TargetEncode",
    "Transform",
]
