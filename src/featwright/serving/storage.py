"""A run as files of plain data."""

from __future__ import annotations

import contextlib
import dataclasses
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from featwright.checks.drift import Profile
from featwright.errors import FileError
from featwright.fitting.target import Target
from featwright.models import FeatureKind, Model
from featwright.models.boosting import LightGBMModel, XGBoostModel
from featwright.models.dense import Layers
from featwright.models.ensemble import Blend, Decision, Ensemble, Member
from featwright.models.estimators import Onnx
from featwright.models.forests import Forest
from featwright.models.scales import TargetScale
from featwright.models.vetting import vetted
from featwright.recipe import Recipe
from featwright.report.documents import RunReport
from featwright.serving.folder import (
    MANIFEST,
    METRICS,
    OUT_OF_FOLD,
    PREDICTIONS,
    PROFILE,
    RECIPES,
    REPORT,
    REPORT_DATA,
    checksum,
    keep_predictions,
    writing_folder,
)
from featwright.serving.vetting import check_file, check_parts, library_errors, width
from featwright.tables.documents import open_document, read_json, write_document, write_json
from featwright.tables.writing import PathLike, write

if TYPE_CHECKING:
    from featwright.serving.run import Run

_MODELS: dict[str, type[Model]] = {kind.format: kind for kind in (LightGBMModel, XGBoostModel, Layers, Forest, Onnx)}


def _model_file(position: int, format_: str) -> str:
    return f"model{f'-{position + 1}' if position else ''}.{format_}"


def save(run: Run, path: PathLike) -> None:
    ensemble = run.ensemble
    with writing_folder(path, run.test_predictions is not None) as folder:
        for position, member in enumerate(ensemble.members):
            (folder / _model_file(position, member.model.format)).write_bytes(member.model.dump())
        for name, recipe in zip(RECIPES, run.recipes.values(), strict=False):
            recipe.save(folder / name)
        write_json(run.metrics, folder / METRICS)
        write_json({name: dataclasses.asdict(profile) for name, profile in run.profiles.items()}, folder / PROFILE)
        for name, table in ((OUT_OF_FOLD, run.out_of_fold), (PREDICTIONS, run.test_predictions)):
            if table is not None:
                write(table, folder / name)
        if run.test_predictions is None:
            keep_predictions(path, folder)
        if run.report:
            run.report.save(folder / REPORT)
            run.report.save(folder / REPORT_DATA)
        content = {
            "target": {key: getattr(run.target, key) for key in ("name", "type", "labels", "spellings")},
            "id": run.id,
            "recipes": list(run.recipes),
            "members": [
                {"family": m.family, "features": m.features, "format": m.model.format, "scale": vars(m.scale)}
                for m in ensemble.members
            ],
            "blend": vars(ensemble.blend),
            "decision": vars(ensemble.decision),
            "floor": ensemble.floor,
            "files": {file.name: checksum(file) for file in sorted(folder.iterdir())},
        }
        write_document("run", content, folder / MANIFEST)


def read_recipes(folder: Path) -> dict[FeatureKind, Recipe]:
    """A run's recipes, without its models."""
    with open_document("run", folder / MANIFEST) as manifest:
        return {kind: Recipe.load(folder / RECIPES[i]) for i, kind in enumerate(manifest["recipes"])}


def target_in(folder: Path) -> str | None:
    """Of the run that is there, if one is."""
    with contextlib.suppress(FileError), open_document("run", folder / MANIFEST) as manifest:
        return str(manifest["target"]["name"])
    return None


def read_parts(path: PathLike) -> dict[str, Any]:
    """The arguments of a Run."""
    folder = Path(path).expanduser()
    if not (folder / MANIFEST).exists():
        raise FileError(f"{path} is not a run's folder: it has no {MANIFEST}.")
    with open_document("run", folder / MANIFEST) as manifest:

        def whole(name: str) -> Path:
            check_file(folder / name)
            if checksum(folder / name) != manifest["files"][name]:
                raise FileError(f"{folder / name} has changed since the run was saved. Train it again.")
            return folder / name

        def member(position: int, saved: dict[str, Any]) -> Member:
            kind = _MODELS[saved["format"]]
            data, columns = whole(_model_file(position, kind.format)).read_bytes(), width(recipes[saved["features"]])
            with library_errors():
                model = kind.load(vetted(kind.format, data, columns, len(manifest["target"]["labels"])))
            return Member(saved["family"], saved["features"], model, TargetScale(**saved["scale"]))

        recipes = {kind: Recipe.load(whole(RECIPES[i])) for i, kind in enumerate(manifest["recipes"])}
        members = [member(position, saved) for position, saved in enumerate(manifest["members"])]
        parts = {
            "recipes": recipes,
            "ensemble": Ensemble(
                members, Blend(**manifest["blend"]), Decision(**manifest["decision"]), manifest["floor"]
            ),
            "target": Target(**manifest["target"], positive=manifest["decision"]["positive"]),
            "id": manifest["id"],
            "metrics": read_json(folder / METRICS),
            "profiles": {name: Profile(**saved) for name, saved in json.loads(whole(PROFILE).read_bytes()).items()},
            # These are no part of predicting, so they may be left behind when a run is shipped.
            "report": RunReport(json.loads(whole(REPORT_DATA).read_bytes()))
            if (folder / REPORT_DATA).exists()
            else None,
            "out_of_fold": pl.read_parquet(whole(OUT_OF_FOLD).read_bytes())
            if (folder / OUT_OF_FOLD).exists()
            else None,
        }
        check_parts(**parts)
        return parts
