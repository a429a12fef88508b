"""The features of a run or a recipe as text, each with its meaning."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from featwright.models import FeatureKind
from featwright.recipe import Recipe
from featwright.report.recipe_text import discoveries, explanation, overview
from featwright.report.results import RunReport

_LINES = 30  # of the tables, so that they fit one screen
_TITLES = {"trees": "The features for trees", "linear": "The features for linear models and networks"}
_ABOUT_GAIN = "Gain is the share of the loss that a discovered feature removed on validation rows."


def explain_features(recipes: Mapping[FeatureKind, Recipe], report: RunReport | None, full: bool) -> str:
    """The most important features by the `report`, or with `full` all of them and the rejected candidates."""
    return "\n\n".join(_paragraphs(recipes, report, full))


def _paragraphs(recipes: Mapping[FeatureKind, Recipe], report: RunReport | None, full: bool) -> Iterator[str]:
    ranked = [] if report is None else report.features.select("recipe", "members", "importance").rows()
    for kind, recipe in recipes.items():
        if len(recipes) > 1:
            yield f"===== {_TITLES.get(kind, f'The {kind}'.replace('_', ' '))} ====="
        if full:
            yield explanation(recipe.describe())
            if len(findings := recipe.findings()):
                yield discoveries(findings, list_rejected=True)
        else:
            importance = {name: share for own, members, share in ranked if own == kind for name in members}
            yield overview(recipe.plan_, importance, _LINES // len(recipes))
    if not full and any(finding.kept for recipe in recipes.values() for finding in recipe.plan_.findings):
        yield _ABOUT_GAIN
