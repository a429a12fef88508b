"""A run's folder. Writing it never removes a file that isn't ours, and a failure leaves the old run whole."""

from __future__ import annotations

import contextlib
import hashlib
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from featwright.errors import FileError, listed
from featwright.models import FAMILIES
from featwright.tables.documents import open_document
from featwright.tables.writing import PathLike, check_not_input, scratch_beside, writing_to

MANIFEST, RECIPE, METRICS, PREDICTIONS = "run.json", "recipe.json", "metrics.json", "predictions.csv"
_OUR_NAMES = (
    RECIPE,
    METRICS,
    PREDICTIONS,
    *dict.fromkeys(family.file for family in FAMILIES.values()),
    MANIFEST,
)


def checksum(path: Path) -> str:
    """Git may change line ends on the way to another machine."""
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()


def _own_files(folder: Path) -> list[str]:
    """What the run that is there now wrote."""
    try:
        with open_document("run", folder / MANIFEST) as manifest:
            return [name for name in _OUR_NAMES if name in (MANIFEST, *manifest["files"])]
    except FileError:
        return []


def check_folder(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    folder, inputs = Path(path).expanduser(), list(inputs)
    with writing_to(path):
        nearest_existing = next(p for p in (folder, *folder.absolute().parents) if p.exists())
        if not nearest_existing.is_dir():
            raise FileError(f"{nearest_existing} is a file, but a run needs a folder.")
        for name in _OUR_NAMES:
            check_not_input(folder / name, inputs)
        if not _own_files(folder) and (foreign := [name for name in _OUR_NAMES if (folder / name).exists()]):
            raise FileError(f"{path} holds no run, and its {listed(foreign)} would be overwritten. Choose another.")


@contextlib.contextmanager
def writing_folder(path: PathLike) -> Iterator[Path]:
    """A scratch folder, whose files take the old run's place once all are written."""
    check_folder(path)
    with writing_to(path):
        folder = Path(path).expanduser().resolve()
        scratch = scratch_beside(folder / "run" if folder.exists() else folder)
        scratch.mkdir()
        try:
            yield scratch
            if not folder.exists():
                scratch.rename(folder)
                return
            written = [name for name in _OUR_NAMES if (scratch / name).exists()]
            outdated = set(_own_files(folder)) - set(written)
            for name in written:
                (scratch / name).replace(folder / name)
            for name in outdated:
                (folder / name).unlink(missing_ok=True)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
