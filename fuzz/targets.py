"""What the fuzzer drives. Each target takes bytes, and may end in a FeatwrightError but in nothing else."""

import contextlib
import functools
import json
import shutil
import tempfile
import warnings
from pathlib import Path

import polars as pl
from polars.testing import assert_frame_equal

import featwright as fw
from featwright.expr import Input
from featwright.expr.formulas import parse
from featwright.expr.printing import formulas
from featwright.serving.folder import checksum
from featwright.tables.layout import find_layout
from featwright.tables.options import ReadOptions
from featwright.tables.reading import read, scan

FIXTURES = Path(__file__).parent.parent / "tests" / "fixtures"
_FOLDER = tempfile.TemporaryDirectory()
_TYPES = {"x": "number", "n": "integer", "t": "text", "b": "boolean", "d": "date"}
_ODD_VALUES = [
    None, True, 0, 1, -1, 2, 7, 99, 2**63, -(2**70), 0.5, 1e308, "", "x", "text", "number", "date", "other", "boolean",
    "String", "Int8", "UInt64", "Float64", "Boolean", "UTC", "../x", "\0", "(", "concat", "replace", "in", "hash",
    [], [[]], [0], [0, 0], ["a"], [None], [["a", 1]], {}, {"pairs": [[1, 2]]}, {"infinity": 1}, {"infinity": "x"},
    {"date": "2020-01-01"}, {"date": "2020-01-01T00:00+01:00"}, {"selector": "~", "of": []},
]  # fmt: skip


@contextlib.contextmanager
def _refusal_allowed():
    with (
        warnings.catch_warnings(action="ignore", category=fw.FeatwrightWarning),
        contextlib.suppress(fw.FeatwrightError),
    ):
        yield


def _file(name, content):
    path = Path(_FOLDER.name, name)
    path.unlink(missing_ok=True)
    path.write_bytes(content)
    return path


def formula(data):
    with _refusal_allowed():
        formulas([parse(data.decode(errors="replace"), lambda name: Input(name, _TYPES.get(name, "number")))])


def header(data):
    with _refusal_allowed():
        layout = find_layout(data.decode(errors="replace").replace("\r", "\n"), ReadOptions())
        assert len(set(layout.names)) == len(layout.header) > 0
        assert all(layout.names)


def table(data):
    """The whole reader, which must give the same table at once and as a stream."""
    path = _file("table.csv", data)
    with _refusal_allowed():
        assert_frame_equal(read(path, encoding="utf-8"), scan(path, encoding="utf-8").collect())


def toml(data):
    with _refusal_allowed():
        repr(fw.load(_file("steps.toml", data)))


def _places(value):
    for key in value if isinstance(value, dict) else range(min(len(value), 200)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from _places(value[key])


@functools.cache
def _rows():
    return read(FIXTURES / "rows.csv", types=fw.load(FIXTURES / "recipe-1.json").file_types()).head(3)


def _edited(saved, data):
    """Each four bytes put an odd value, or one from elsewhere in the JSON, in some place."""
    content = json.loads(saved)
    places = list(_places(content))
    for start in range(0, min(len(data) - 3, 16), 4):
        holder, key = places[int.from_bytes(data[start : start + 2]) % len(places)]
        source, other = places[int.from_bytes(data[start + 2 : start + 4]) % len(places)]
        new = source[other] if data[start + 2] % 2 else _ODD_VALUES[data[start + 3] % len(_ODD_VALUES)]
        holder[key] = json.loads(json.dumps(new))
    return json.dumps(content).encode()


def recipe(data):
    """A saved recipe with edits. Whatever still opens must work."""
    with _refusal_allowed():
        loaded = fw.load(_file("recipe.json", _edited((FIXTURES / "recipe-1.json").read_bytes(), data)))
        repr(loaded), loaded.describe(), loaded.findings(), loaded.dropped()
        made = loaded.transform(_rows())
        assert len(made) == len(_rows())
        assert not any(column.is_infinite().any() for column in made.select(pl.selectors.float()))
        loaded.transform_row(_rows().row(0, named=True))


def forged(folder, name, edit):
    """A copy of the saved run with one file edited, and its checksum put right."""
    shutil.copytree(FIXTURES / "run-1", folder, dirs_exist_ok=True)
    (folder / name).write_bytes(edit((folder / name).read_bytes()))
    if name != "run.json":
        manifest = json.loads((folder / "run.json").read_bytes())
        manifest["files"][name] = checksum(folder / name)
        (folder / "run.json").write_text(json.dumps(manifest))
    return folder


def run(data):
    """The first byte picks a file of a saved run. The rest edit its JSON, or overwrite some of its bytes."""
    names = sorted(
        file.name for file in (FIXTURES / "run-1").iterdir() if not file.name.startswith(("recipe", "report"))
    )
    name, data = names[sum(data[:1]) % len(names)], data[1:]

    def overwritten(saved):
        content = bytearray(saved)
        for start in range(0, min(len(data) - 2, 9), 3):
            new = b"0123456789- \n"[data[start + 2] % 13] if name.endswith(".txt") else data[start + 2]
            content[int.from_bytes(data[start : start + 2]) % len(content)] = new
        return content

    edit = functools.partial(_edited, data=data) if name.endswith(".json") else overwritten
    with _refusal_allowed():
        loaded = fw.load(forged(Path(_FOLDER.name, "run"), name, edit))
        repr(loaded)
        assert len(loaded.predictions(_rows(), proba=True)) == len(_rows())


SEEDS = {
    formula: [
        b"log1p(x) / (n + 1) if x > 0 and not b else -2.5 ** n // 3",
        b"extract(t, ' ([A-Z])\\.') + `a b` in ['x', \"y\"] or t is None",
        b"bin(clip(x, 0, None), [1, 2], 'left') < year(d) <= hash(t, 1, 7)",
        b"interpolate(round(x, 2), [0, 1], [2, 3]) + count(replace(part(t, '/', 1), 'a', 'b'), 'b')",
        b"zone(date(t, 'dmy'), 'UTC', 'Europe/Paris') - d",
    ],
    header: [b'Title,,\n# note\n\nid,"a b",a\n,(kg),m\n1,2,3\n4,5,6\n7,8,9\n', b"sep=;\na;b;\n1,5;2;\n"],
    table: [b'a;b;c\r\n1.234,5;"x\r\ny";TRUE\r\n(5);NA;no\r\n007;;\r\nTotal;3;4\r\n', b"x\n$1,200\n\n12%\n1e5\n"],
    toml: [b'group = "g"\n[[steps]]\nstep = "Impute"\ncolumns = "numeric() & ~matches(\'^a\')"\nby = ["t"]\n'],
    recipe: [bytes(range(start, start + 4)) for start in range(8)],
    run: [bytes([file, 1, 2, 3, 4]) for file in range(9)],
}  # fmt: skip
