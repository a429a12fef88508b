"""A run's parts as files of plain data, and back."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import polars as pl

from featwright.checks.drift import Profile
from featwright.errors import FileError, notify
from featwright.fitting.target import Target
from featwright.models import MODEL_FORMATS, FeatureKind
from featwright.models.ensemble import Blend, Decision, Ensemble, Member
from featwright.models.intervals import Intervals
from featwright.models.saving import serialise
from featwright.models.scales import TargetScale
from featwright.recipe import Recipe
from featwright.report.results import RunReport
from featwright.report.run_record import RunRecord
from featwright.report.summary import run_summary
from featwright.serving import migration
from featwright.serving.folder import (
    INTERVALS,
    MANIFEST,
    METRICS,
    OUT_OF_FOLD,
    PREDICTIONS,
    PROFILE,
    RECIPES,
    REPORT,
    REPORT_DATA,
    SCORECARD,
    checksum,
    keep_predictions,
    model_file,
    reading_folder,
    writing_folder,
)
from featwright.serving.parts import RunParts, n_features
from featwright.serving.scorecard import scorecard_table
from featwright.serving.verification import check_profiles, check_run, library_errors
from featwright.tables import limits
from featwright.tables.documents import (
    migrated,
    open_document,
    read_json,
    reading_saved,
    saved_bytes,
    write_document,
    write_json,
)
from featwright.tables.writing import PathLike, write

Content = TypeVar("Content")


def save_run(run: RunParts, path: PathLike) -> None:
    ensemble = run.ensemble
    models = [serialise(m, n_features(run.recipes[m.features]), len(run.target.labels)) for m in ensemble.members]
    with writing_folder(path, run.test_predictions is not None) as staging:
        for position, (format_, data) in enumerate(models):
            (staging / model_file(position, format_)).write_bytes(data)
        for name, recipe in zip(RECIPES, run.recipes.values(), strict=False):
            recipe.save(staging / name)
        write_json({name: dataclasses.asdict(profile) for name, profile in run.profiles.items()}, staging / PROFILE)
        if run.record:
            write_json(run.record.to_data(), staging / METRICS)
        if run.intervals:
            write_json(run.intervals.to_data(), staging / INTERVALS)
        tables = {OUT_OF_FOLD: run.out_of_fold, PREDICTIONS: run.test_predictions, SCORECARD: scorecard_table(run)}
        for name, table in tables.items():
            if table is not None:
                write(table, staging / name)
        if run.test_predictions is None and _is_saved_in(run, staging.parent):
            keep_predictions(staging)
        if run.report:
            run.report.save(staging / REPORT)
            run.report.save(staging / REPORT_DATA)
        manifest = {
            "target": {key: getattr(run.target, key) for key in ("name", "type", "labels", "spellings")},
            "id": run.id,
            "recipes": list(run.recipes),
            "members": [
                {"family": m.family, "features": m.features, "format": format_, "scale": vars(m.scale)}
                for m, (format_, _) in zip(ensemble.members, models, strict=True)
            ],
            "blend": vars(ensemble.blend),
            "decision": vars(ensemble.decision),
            "floor": ensemble.floor,
            "files": {file.name: checksum(file) for file in sorted(staging.iterdir())},
        }
        write_document("run", manifest, staging / MANIFEST)


def _is_saved_in(run: RunParts, folder: Path) -> bool:
    """Whether the folder holds this very run, perhaps in an earlier format."""
    with contextlib.suppress(FileError), open_document("run", folder / MANIFEST) as manifest:
        saved = _SavedRun(folder.joinpath, manifest)
        return saved.required(METRICS, saved.record) == run.record
    return False


@dataclasses.dataclass(frozen=True)
class _SavedRun:
    """An open folder. Each error names the file that is at fault."""

    locate: Callable[[str], Path]
    manifest: Mapping[str, Any]

    def required(self, name: str, read: Callable[[Path], Content]) -> Content:
        path, expected = self.locate(name), self.manifest["files"][name]
        if not path.exists():
            raise FileError(f"The run in {path.parent} is incomplete: {name} is missing.")
        with reading_saved(path, "run's file"):
            if name != METRICS and checksum(path) != expected:  # its content is validated, so it may be reformatted
                raise FileError(f"{path} has changed since the run was saved.")
            return read(path)

    def optional(self, name: str, read: Callable[[Path], Content]) -> Content | None:
        """A file that predicting doesn't need may be left out when a run is deployed, or even be damaged."""
        if name in self.manifest["files"] and self.locate(name).exists():
            try:
                return self.required(name, read)
            except FileError as error:
                notify(f"{error} The run predicts without it.")
        return None

    def recipes(self) -> dict[FeatureKind, Recipe]:
        return {kind: self.required(RECIPES[i], Recipe.load) for i, kind in enumerate(self.manifest["recipes"])}

    def member(self, position: int, recipes: Mapping[FeatureKind, Recipe]) -> Member:
        saved, n_classes = self.manifest["members"][position], len(self.manifest["target"]["labels"])
        model_class, width = MODEL_FORMATS[saved["format"]], n_features(recipes[saved["features"]])
        from_bytes = migration.model_reader(model_class, self.manifest["version"])
        read = library_errors()(lambda path: from_bytes(saved_bytes(path), width, n_classes))
        model = self.required(model_file(position, model_class.format), read)
        return Member(saved["family"], saved["features"], model, TargetScale(**saved["scale"]))

    def intervals(self, recipes: Mapping[FeatureKind, Recipe]) -> Intervals | None:
        widths = {kind: n_features(recipe) for kind, recipe in recipes.items()}
        return self.optional(INTERVALS, library_errors()(lambda path: Intervals.from_data(read_json(path), widths)))

    def record(self, path: Path) -> RunRecord:
        record = RunRecord.from_data(migrated(read_json(path), self.manifest["version"], migration.METRICS))
        run_summary(record)  # so that printing the run can't fail later
        return record

    def report(self, path: Path) -> RunReport:
        return RunReport(migrated(read_json(path), self.manifest["version"], migration.REPORT))

    def profiles(self, path: Path, record: RunRecord | None) -> dict[str, Profile]:
        content = migrated(read_json(path), self.manifest["version"], migration.for_profiles(record))
        check_profiles(profiles := {name: Profile(**saved) for name, saved in content.items()})
        return profiles


@contextlib.contextmanager
def _opened(path: PathLike) -> Iterator[_SavedRun]:
    with reading_folder(Path(path).expanduser()) as locate:
        if not locate(MANIFEST).exists():
            raise FileError(f"{path} is not a run's folder: it has no {MANIFEST}.")
        with open_document("run", locate(MANIFEST)) as manifest:
            yield _SavedRun(locate, manifest)


def read_run(path: PathLike) -> RunParts:
    with _opened(path) as saved:
        manifest, recipes, record = saved.manifest, saved.recipes(), saved.optional(METRICS, saved.record)
        members = [saved.member(position, recipes) for position in range(len(manifest["members"]))]
        decision = Decision(**manifest["decision"])
        run = RunParts(
            recipes,
            Ensemble(members, Blend(**manifest["blend"]), decision, manifest["floor"]),
            Target(**manifest["target"], positive=decision.positive),
            manifest["id"],
            record,
            saved.required(PROFILE, lambda file: saved.profiles(file, record)),
            saved.optional(OUT_OF_FOLD, _read_parquet),
            report=saved.optional(REPORT_DATA, saved.report),
            intervals=saved.intervals(recipes),
        )
        check_run(run)
        return run


def read_recipes(folder: PathLike) -> dict[FeatureKind, Recipe]:
    """A run's recipes, without loading its models."""
    with _opened(folder) as saved:
        return saved.recipes()


def read_report(folder: PathLike) -> RunReport | None:
    """A run's report, if it was kept, without loading its models."""
    with _opened(folder) as saved:
        return saved.optional(REPORT_DATA, saved.report)


def target_in(folder: PathLike) -> str | None:
    """The name of the target of the run in this folder, if there is one."""
    with contextlib.suppress(FileError), _opened(folder) as saved:
        return str(saved.manifest["target"]["name"])
    return None


def _read_parquet(path: Path) -> pl.DataFrame:
    rows = pl.scan_parquet(data := saved_bytes(path))
    limits.check_unpacked(8 * len(rows.collect_schema()) * rows.select(pl.len()).collect().item(), len(data))
    return rows.collect()
