import datetime as dt
import zipfile

import openpyxl
import polars as pl
import pytest
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH
from support import FIXTURES

import featwright as fw
from featwright.tables.writing import write

TABLE = [["name", "n"], ["a", 1], ["b", 2]]


@pytest.fixture
def saved(tmp_path):
    """Written by another library than those that Featwright reads and writes with."""

    def save(sheets, edit=lambda book: None):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        edit(book)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


def test_a_sheet_as_people_keep_it(saved):
    def edit(book):
        book["Data"].merge_cells("B1:F1")
        for row in (4, 6):
            book["Data"][f"C{row}"].number_format = "00000"

    rows = [
        [None, "Bookings for 2020"],
        [],
        [None, "code", "zip", "day", "moment", "clock", "tiny", "paid", "mixed"],
        [None, "007", 501, dt.date(2020, 1, 2), dt.datetime(2020, 1, 2), dt.time(8, 30), 1.23456789012e-7, True, 1.234],
        [],
        [None, "12", 90210, None, dt.datetime(2020, 1, 2, 3, 4, 5), None, "#DIV/0!", False, "2.5"],
    ]
    with pytest.warns(fw.FeatwrightWarning, match="1 row above the table: 'Bookings for 2020'"):
        table = fw.read(saved({"About": [["Made up."]], "Data": rows}, edit))
    assert table.rows() == [
        ("007", "00501", "2020-01-02", "2020-01-02 00:00:00", "08:30:00", 1.23456789012e-7, True, 1.234),
        ("12", "90210", None, "2020-01-02 03:04:05", None, None, False, 2.5),
    ]


def test_a_stored_number_is_not_taken_for_thousands_and_text_may_be(saved):
    stored, typed = ([["a", "b"], [value, "0,5"]] for value in (1.234, "1.234"))
    assert fw.read(saved({"S": stored})).row(0) == fw.read(saved({"S": stored}), decimal=",").row(0) == (1.234, 0.5)
    assert fw.read(saved({"S": typed})).row(0) == (1234, 0.5)


def test_choosing_a_sheet(saved):
    path = saved({"Train": TABLE, "Test": TABLE[:2]})
    with pytest.raises(fw.FileError, match=r"'Train' and 'Test' each hold a table.*--sheet"):
        fw.read(path)
    assert [len(fw.read(path, sheet=sheet)) for sheet in ("Train", "test", 2, "1")] == [2, 1, 1, 2]
    with pytest.raises(fw.ParameterError, match="Did you mean 'Train'"):
        fw.read(path, sheet="Trian")
    hidden = saved({"Lists": TABLE, "Test": TABLE[:2]}, lambda book: setattr(book["Lists"], "sheet_state", "hidden"))
    assert len(fw.read(hidden)) == 1


def test_a_stray_cell_in_the_far_corner_is_refused_before_it_fills_the_memory(saved):
    with pytest.raises(fw.FileError, match="spans 1,048,576 rows and 16,384 columns"):
        fw.read(saved({"S": TABLE}, lambda book: book["S"].cell(1_048_576, 16_384, "x")))


def test_damaged_and_empty_workbooks(saved, tmp_path):
    with pytest.raises(fw.DataError, match="is empty"):
        fw.read(saved({"S": []}))
    path = saved({"S": TABLE})
    with zipfile.ZipFile(path) as whole, zipfile.ZipFile(tmp_path / "cut.xlsx", "w") as cut:
        for name in whole.namelist():
            cut.writestr(
                name, whole.read(name)[: -60 if "sheet1" in name else None][: 500 if "sheet1" in name else None]
            )
    path.write_bytes(path.read_bytes()[:-100])
    for damaged in (path, tmp_path / "cut.xlsx"):
        with pytest.raises(fw.FileError, match=r"damaged|not a zip"):
            fw.read(damaged)


def test_text_stays_text_and_ids_keep_their_digits(tmp_path):
    table = pl.DataFrame(
        {
            "=name": ["=1+1", "{=A1}", "http://localhost"],
            "code": ["007", "1e5", None],
            "id": [1234567890123456789, 1, 2],
            "x": [0.5, float("nan"), None],
            "day": [dt.date(2020, 1, 2)] * 3,
        }
    )
    write(table, tmp_path / "t.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "t.xlsx").active
    assert {cell.data_type for cell in sheet["A"]} == {"s"}
    assert list(sheet.values)[:3] == [
        tuple(table.columns),
        ("=1+1", "007", "1234567890123456789", 0.5, dt.datetime(2020, 1, 2)),
        ("{=A1}", "1e5", "1", None, dt.datetime(2020, 1, 2)),
    ]


@pytest.mark.parametrize("values", [range(1_048_576), ["x" * 40_000]], ids=["rows", "characters"])
def test_what_excel_cannot_hold_is_not_cut_short(tmp_path, values):
    with pytest.raises(fw.FileError, match="at most"):
        write(pl.DataFrame({"v": values}), tmp_path / "t.xlsx")
    assert not list(tmp_path.iterdir())


def test_merged_cells(saved):
    def edit(book):
        for cells in ("A1:A2", "B1:C1", "A3:A4", "A5:B5"):
            book["S"].merge_cells(cells)

    rows = [["land", "city"], [None, "name", "size"], ["Peru", "Lima", 1], [None, "Ica", 2], ["Monaco", None, 3]]
    with pytest.warns(fw.FeatwrightWarning, match="Joined the names from row 1 to row 2"):
        table = fw.read(saved({"S": rows}, edit))
    assert table.columns == ["land", "city name", "city size"]
    assert table.rows() == [("Peru", "Lima", 1), ("Peru", "Ica", 2), ("Monaco", "Monaco", 3)]


@pytest.mark.parametrize("epoch", [WINDOWS_EPOCH, MAC_EPOCH])
def test_durations_and_times_are_as_the_sheet_shows_them(saved, epoch):
    rows = [["took", "at", "on"], [dt.timedelta(hours=30), dt.time(8, 30), dt.date(2020, 1, 2)]]
    path = saved({"S": rows}, lambda book: setattr(book, "epoch", epoch))
    assert fw.read(path).rows() == [("30:00:00", "08:30:00", "2020-01-02")]


def test_options_count_the_rows_and_columns_of_the_sheet(saved):
    path = saved({"S": [[], [None, "A title\non two lines"], *([None, *row, None, "aside"] for row in TABLE)]})
    for options in ({"range": "B3:C5"}, {"range": "B:C", "header_row": 3}):
        assert fw.read(path, **options).to_dicts() == [{"name": "a", "n": 1}, {"name": "b", "n": 2}]
    assert fw.read(path, header_row=3, skip_footer=1).rows() == [("a", 1, "aside")]


@pytest.mark.parametrize("code_page", [1200, 1252])
def test_the_old_format(tmp_path, code_page):
    """Some programs declare a code page, though the text is UTF-16."""
    record, content = b"\x42\0\2\0", (FIXTURES / "made-up.xls").read_bytes()
    assert record + b"\xb0\4" in content
    (path := tmp_path / "t.xls").write_bytes(
        content.replace(record + b"\xb0\4", record + code_page.to_bytes(2, "little"))
    )
    with pytest.warns(fw.FeatwrightWarning, match="above the table"):
        table = fw.read(path)
    assert table.to_dicts() == [
        {"code": "007", "port": "Café", "day": "2020-01-02", "fare": 1.234, "paid": True},
        {"code": "12", "port": "Quay", "day": None, "fare": 30.0, "paid": False},
    ]
