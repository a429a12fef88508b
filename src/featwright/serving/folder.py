"""A run's folder, which is replaced atomically while its files keep their names and the user's own files stay.

A new run is written to a staging folder inside it. Renaming that to `.pending-run` commits the run. Its files are
then moved into place one by one. Readers prefer a pending file, so they see the new run whole even if the writer is
killed among those moves, and the next writer finishes them. A lock on the folder keeps writers and readers apart.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import get_args

from featwright.errors import FileError, listed
from featwright.models import MODEL_FORMATS, FeatureKind
from featwright.recipe import RECIPE_FILE
from featwright.tables.documents import open_document, saved_bytes
from featwright.tables.writing import PathLike, check_can_create, check_outputs, writing_to

MANIFEST, METRICS, PROFILE = "run.json", "metrics.json", "profile.json"
RECIPES = (RECIPE_FILE, *(f"recipe-{position}.json" for position in range(2, len(get_args(FeatureKind)) + 1)))
OUT_OF_FOLD, PREDICTIONS = "out_of_fold.parquet", "predictions.csv"
INTERVALS, SCORECARD = "intervals.json", "scorecard.csv"
REPORT, REPORT_DATA = "report.html", "report.json"
_FIXED_NAMES = (
    *RECIPES,
    METRICS,
    PROFILE,
    INTERVALS,
    SCORECARD,
    REPORT,
    REPORT_DATA,
    OUT_OF_FOLD,
    PREDICTIONS,
    MANIFEST,
)
_STAGING, _PENDING = ".staging-run-", ".pending-run"


def model_file(position: int, format_: str) -> str:
    return f"model{f'-{position + 1}' if position else ''}.{format_}"


def checksum(path: Path) -> str:
    """It ignores line ends, which Git may change on the way to another machine."""
    return hashlib.sha256(saved_bytes(path).replace(b"\r\n", b"\n")).hexdigest()


def check_folder(path: PathLike, inputs: Iterable[PathLike] = (), with_predictions: bool = True) -> None:
    """Refuse, before any work, a folder that can't be written or where a run would overwrite another file."""
    folder = Path(path).expanduser()
    with writing_to(path):
        nearest_existing = next(p for p in (folder, *folder.absolute().parents) if p.exists())
        if not nearest_existing.is_dir():
            raise FileError(f"{nearest_existing} is a file, but a run needs a folder.")
        check_can_create(folder)
        with _locked(folder, exclusive=True):
            _finish_pending(folder)
            present, own = run_file_names(folder), _own_files(folder)
            replaced = [name for name in present if with_predictions or name in own or name != PREDICTIONS]
            check_outputs([folder / name for name in replaced], inputs)
    if foreign := [name for name in replaced if name not in own]:
        raise FileError(f"{listed(foreign)} in {path} would be overwritten, and no run wrote that. Choose another.")


@contextlib.contextmanager
def reading_folder(folder: Path) -> Iterator[Callable[[str], Path]]:
    """A function from the name of one of the run's files to its path. No writer changes them during the block."""
    with _locked(folder, exclusive=False):
        yield lambda name: pending if (pending := folder / _PENDING / name).exists() else folder / name


@contextlib.contextmanager
def writing_folder(path: PathLike, with_predictions: bool) -> Iterator[Path]:
    """A staging folder, whose files replace the old run's if the block ends well."""
    check_folder(path, with_predictions=with_predictions)
    folder = Path(path).expanduser()
    with writing_to(path), _created(folder), _locked(folder, exclusive=True):
        _finish_pending(folder)
        for abandoned in folder.glob(f"{_STAGING}*"):
            shutil.rmtree(abandoned)
        staging = Path(tempfile.mkdtemp(prefix=_STAGING, dir=folder))  # private until the modes are set
        try:
            yield staging
            _keep_modes(folder, staging)
            staging.rename(folder / _PENDING)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
        _finish_pending(folder)


def keep_predictions(staging: Path) -> None:
    """A loaded run has no test predictions in memory, and saving it where it came from must not lose them."""
    if PREDICTIONS in _own_files(staging.parent):
        shutil.copy(staging.parent / PREDICTIONS, staging)


@contextlib.contextmanager
def _created(folder: Path) -> Iterator[None]:
    """A new folder is removed again if nothing was saved in it."""
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield
    except BaseException:
        if is_new:
            with contextlib.suppress(OSError):
                folder.rmdir()
        raise


@contextlib.contextmanager
def _locked(folder: Path, exclusive: bool) -> Iterator[None]:
    """The system frees the lock of a killed process. Windows and some network file systems have no such locks."""
    with contextlib.ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            with contextlib.suppress(OSError):
                stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY | os.O_DIRECTORY))
                fcntl.flock(descriptor, fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH)
                stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)  # a forked child may share the descriptor
        yield


def _keep_modes(folder: Path, staging: Path) -> None:
    """Each file gets the permissions of the one that it replaces, or else those of the old manifest."""
    for file in staging.iterdir():
        if old := next(filter(Path.exists, [folder / file.name, folder / MANIFEST]), None):
            shutil.copymode(old, file)
    shutil.copymode(folder, staging)


def _finish_pending(folder: Path) -> None:
    """Move a committed run into place. The old manifest goes last, so this can be repeated after any interruption."""
    if not (pending := folder / _PENDING).exists():
        return
    if (pending / MANIFEST).exists():
        for obsolete in {*_own_files(folder)} - {MANIFEST, *_checksums(pending)}:
            (folder / obsolete).unlink()
    for name in run_file_names(pending):
        (pending / name).replace(folder / name)
    pending.rmdir()


def run_file_names(folder: Path) -> list[str]:
    """The files that have names which a run uses, with the manifest last."""
    model = re.compile(rf"model(-\d+)?\.({'|'.join(map(re.escape, MODEL_FORMATS))})")
    models = sorted(file.name for file in folder.glob("model*") if model.fullmatch(file.name))
    return [name for name in (*models, *_FIXED_NAMES) if (folder / name).exists()]


def _checksums(folder: Path) -> dict[str, str]:
    with open_document("run", folder / MANIFEST) as manifest:
        return dict(manifest["files"])


def _own_files(folder: Path) -> list[str]:
    """What the run that is there now wrote. A predictions.csv that has changed since is the user's."""
    try:
        written = _checksums(folder)
    except FileError:
        return []
    names = [name for name in run_file_names(folder) if name in (MANIFEST, *written)]
    return [name for name in names if name != PREDICTIONS or checksum(folder / name) == written[name]]
