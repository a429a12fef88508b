"""Random tables, written as people and programs write them, must come back as they were."""

import csv
import gzip
import io
import re
import warnings

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import featwright as fw
from featwright.tables.reading import scan
from featwright.tables.writing import write

WORDS = st.tuples(st.sampled_from(["Café", "north", "x"]), st.text("ab é,;|\t\n\"'=#", max_size=6)).map("z".join)
VALUES = {
    "integer": st.integers(-(2**63) + 1, 2**63 - 1) | st.integers(-5000, 5000),
    "number": st.integers(-(10**9), 10**9).map(lambda cents: cents / 100),
    "boolean": st.booleans(),
    "code": st.integers(0, 99_999).map("{:05}".format),
    "text": WORDS.map(str.strip) | st.just("NA"),
}
# One value in each column leaves no doubt about its type, and may stand in any row.
DECISIVE = {"integer": 7, "number": 0.25, "boolean": True, "code": "00701", "text": "words"}


@st.composite
def tables(draw):
    kinds = ["number", *draw(st.lists(st.sampled_from(list(VALUES)), min_size=1, max_size=4))]
    rows = draw(st.integers(1, 5))
    columns = {}
    for position, kind in enumerate(kinds):
        values = draw(st.lists(VALUES[kind] | st.none() if position else VALUES[kind], min_size=rows, max_size=rows))
        values.insert(draw(st.integers(0, rows)), DECISIVE[kind])
        columns[f"{kind} {position}"] = values
    return pl.concat([pl.DataFrame(columns)] * draw(st.sampled_from([1, 1, 1, 600])), rechunk=True)


KEYS = [["Report", "Sales"], ["Created", "2024-05-01"]]
ABOVE = [
    [],
    [["Report"]],
    [["Report"], ["By shop, 2024"], []],
    [["# made today"]],
    [*KEYS, []],
    [["Report"], [], *KEYS, []],
]
BELOW = [[], [[]], [["Figures are provisional"]], [["Total", "30"], ["Source: survey"]], [[], *KEYS], [[], ["Notes"]]]
SPELLINGS = st.fixed_dictionaries(
    {
        "separator": st.sampled_from(",;\t|"),
        "line end": st.sampled_from(["\n", "\r\n", "\r"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
        "marks": st.sampled_from(
            [("", "."), ("", "."), (",", "."), ("", ","), (".", ","), ("\u00a0", ","), ("'", ".")]
        ),
        "money": st.sampled_from(["{}", "{}", "${}", "{} €"]),
        "truths": st.sampled_from([str.lower, str.upper, str]),
        "missing": st.sampled_from(["", "NA", "?", "#N/A", "NULL"]),
        "padding": st.sampled_from(["{}", "{}", " {} "]),
        "above": st.sampled_from(ABOVE),
        "below": st.sampled_from(BELOW),
        "as wide as the table": st.booleans(),  # as a spreadsheet saves the lines above and below it
        "two header rows": st.booleans(),
        "trailing": st.sampled_from([[], [""]]),
        "declared": st.booleans(),
        "packed": st.booleans(),
    }
)


def spelt(table, how):
    def cell(name, value):
        if value is None:
            return "" if name.startswith(("text", "code")) else how["missing"]
        if isinstance(value, bool):
            return how["truths"](str(value))
        if isinstance(value, str):
            return value
        digits = f"{value:,}".translate(dict(zip(b",.", how["marks"], strict=True)))
        return how["money"].format(digits) if isinstance(value, float) else digits

    header = [table.columns]
    if how["two header rows"]:  # the first name, and below and beside it a group's name above the others
        header = [[table.columns[0], "group"] + [""] * (table.width - 2), ["", *table.columns[1:]]]
    rows = [*header, *(list(map(cell, table.columns, row)) for row in table.iter_rows())]
    rows = [[how["padding"].format(text) for text in row] + how["trailing"] for row in rows]
    out = io.StringIO(f"sep={how['separator']}\n" * how["declared"])
    out.seek(0, io.SEEK_END)
    writer = csv.writer(out, delimiter=how["separator"], lineterminator="\n", quoting=how["quoting"])
    width = len(rows[0]) * how["as wide as the table"]
    writer.writerows(row + [""] * (width - len(row)) for row in how["above"] + rows + how["below"])
    content = out.getvalue().replace("\n", how["line end"]).encode(how["encoding"])
    return gzip.compress(content) if how["packed"] else content


@settings(max_examples=settings().max_examples // 2)
@given(tables(), SPELLINGS)
def test_one_table_in_many_spellings(tmp_path_factory, table, how):
    path = tmp_path_factory.getbasetemp() / "spelt.csv"
    how = how | {"two header rows": how["two header rows"] and table.width > 2}
    path.write_bytes(spelt(table, how))
    if how["two header rows"]:
        table = table.rename({name: f"group {name}" for name in table.columns[1:]})
    skipped = [row for row in how["above"] + how["below"] if row]
    with warnings.catch_warnings(record=True, action="always", category=fw.FeatwrightWarning) as caught:
        try:
            assert_frame_equal(fw.read(path), table, check_exact=True)
        except fw.FileError as error:  # with no more rows than other lines, it may ask which are the table
            if len(table) > len(skipped) or not re.search("--range|--header-row", str(error)):
                raise
            return
        notices = [str(notice.message) for notice in caught if notice.category is fw.FeatwrightWarning]
        if len(table) > 1000:
            assert_frame_equal(scan(path).collect(), table, check_exact=True)
    assert len(notices) == bool(skipped or how["two header rows"])
    assert all(row[0] in notices[0] for row in skipped)


def test_a_short_table_between_a_title_and_a_footer_is_not_one_column(tmp_path):
    (path := tmp_path / "t.csv").write_text("Report\nsize , ok\n0.25 , true\n0.0 , false\nTotal,30\nSource: survey\n")
    with pytest.warns(fw.FeatwrightWarning, match="Report"):
        assert fw.read(path).rows() == [(0.25, True), (0.0, False)]


@settings(max_examples=settings().max_examples // 2)
@given(
    tables().map(lambda table: table.head(6)),
    st.sampled_from(["csv", "tsv", "csv.gz", "xlsx", "parquet", "arrow", "jsonl"]),
)
def test_what_is_written_is_read_back(tmp_path_factory, table, ending):
    path = tmp_path_factory.getbasetemp() / f"written.{ending}"
    assert write(table.lazy(), path) == len(table)
    assert_frame_equal(fw.read(path), table, check_exact=True)
