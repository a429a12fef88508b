"""A run's folder. Writing it never removes a file that isn't ours, and a failure leaves the old run whole."""

from __future__ import annotations

import contextlib
import hashlib
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from featwright.errors import FileError, listed
from featwright.recipe import RECIPE_FILE
from featwright.tables.documents import open_document
from featwright.tables.writing import PathLike, check_not_input, scratch_beside, writing_to

MANIFEST, METRICS, PROFILE = "run.json", "metrics.json", "profile.json"
RECIPES = (RECIPE_FILE, "recipe-2.json")
OUT_OF_FOLD, PREDICTIONS = "out_of_fold.parquet", "predictions.csv"
REPORT, REPORT_DATA = "report.html", "report.json"
_NAMES = (*RECIPES, METRICS, PROFILE, REPORT, REPORT_DATA, OUT_OF_FOLD, PREDICTIONS, MANIFEST)
_MODEL = re.compile(r"model(-\d+)?\.(txt|json|xgb\.json|npz|onnx)")


def _named_like_ours(folder: Path) -> list[str]:
    """The manifest comes last, and so is replaced last."""
    models = sorted(file.name for file in folder.glob("model*") if _MODEL.fullmatch(file.name))
    return [name for name in (*models, *_NAMES) if (folder / name).exists()]


def checksum(path: Path) -> str:
    """Git may change line ends on the way to another machine."""
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()


def _own_files(folder: Path) -> list[str]:
    """What the run that is there now wrote. Predictions that were put in place of its own are the user's."""
    try:
        with open_document("run", folder / MANIFEST) as manifest:
            names = [name for name in _named_like_ours(folder) if name in (MANIFEST, *manifest["files"])]
            return [name for name in names if name != PREDICTIONS or checksum(folder / name) == manifest["files"][name]]
    except FileError:
        return []


def keep_predictions(path: PathLike, scratch: Path) -> None:
    """A run that was loaded has no predictions in hand, and saving it where it came from must not lose them."""
    folder = Path(path).expanduser()
    if {METRICS, PREDICTIONS} <= {*_own_files(folder)} and checksum(folder / METRICS) == checksum(scratch / METRICS):
        shutil.copy(folder / PREDICTIONS, scratch)


def check_folder(path: PathLike, inputs: Iterable[PathLike] = (), with_predictions: bool = True) -> None:
    folder, inputs = Path(path).expanduser(), list(inputs)
    with writing_to(path):
        nearest_existing = next(p for p in (folder, *folder.absolute().parents) if p.exists())
        if not nearest_existing.is_dir():
            raise FileError(f"{nearest_existing} is a file, but a run needs a folder.")
        for name in _named_like_ours(folder):
            check_not_input(folder / name, inputs)
        harmless = [*_own_files(folder), *([] if with_predictions else [PREDICTIONS])]
        if foreign := [name for name in _named_like_ours(folder) if name not in harmless]:
            raise FileError(f"{listed(foreign)} in {path} would be overwritten, and no run wrote that. Choose another.")


@contextlib.contextmanager
def writing_folder(path: PathLike, with_predictions: bool) -> Iterator[Path]:
    """A scratch folder, whose files take the old run's place once all are written."""
    check_folder(path, with_predictions=with_predictions)
    with writing_to(path):
        folder = Path(path).expanduser().resolve()
        scratch = scratch_beside(folder / "run" if folder.exists() else folder)
        scratch.mkdir()
        try:
            yield scratch
            if not folder.exists():
                scratch.rename(folder)
                return
            _exchange(folder, scratch)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _exchange(folder: Path, scratch: Path) -> None:
    """The old files are moved aside first, so that they can be put back if anything fails."""
    written, aside = _named_like_ours(scratch), scratch / "old"
    aside.mkdir()
    moves = [(folder / name, aside / name) for name in _own_files(folder)]
    moves += [(scratch / name, folder / name) for name in written]
    done = 0
    try:
        for source, destination in moves:
            source.replace(destination)
            done += 1
    except BaseException:
        for source, destination in reversed(moves[:done]):
            destination.replace(source)
        raise
