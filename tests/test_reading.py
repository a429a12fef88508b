import gzip

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import featwright as fw
from featwright.tables.reading import scan

CLEAN = 'name,age,fare,member\n"Roe, Zoé",30,1234.5,true\nCafé crème,,7.25,false\n'
ROWS = [("Roe, Zoé", 30, 1234.5, True), ("Café crème", None, 7.25, False)]


@pytest.fixture
def read(tmp_path):
    def from_content(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        table = fw.read(tmp_path / name, **options)
        assert_frame_equal(scan(tmp_path / name, **options).collect(), table, check_exact=True)
        return table

    return from_content


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n") + ",,,\n",
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        "sep=,\n" + CLEAN,
        f"```csv\n{CLEAN}```\n",
        CLEAN.replace("30", "30.0"),
        "Bookings\n\n" + CLEAN,
        "Bookings,,,\n# exported, twice\n,,,\n" + CLEAN,
        'name, age, fare, member\n "Roe, Zoé", 30, 1234.5, TRUE\nCafé crème , NA, 7.25, False',
        "name;age;fare;member\nRoe, Zoé;30;1.234,50;true\nCafé crème;;7,25;false\n",
        "name\tage\tfare\tmember\nRoe, Zoé\t30\t$1,234.50\ttrue\nCafé crème\t?\t$7.25\tfalse\n",
        "name|age|fare|member\nRoe, Zoé|30|1 234,5 €|true\nCafé crème|n/a|7,25 €|false\n",
    ],
)
def test_spellings_of_one_table(read, content):
    table = read(content)
    assert table.schema == {"name": pl.String, "age": pl.Int64, "fare": pl.Float64, "member": pl.Boolean}
    assert table.rows() == ROWS


def test_other_formats(read, tmp_path):
    table = read(CLEAN)
    assert read(gzip.compress(CLEAN.encode()), "table.csv.gz").equals(table)
    for name, write in [
        ("t.parquet", table.write_parquet),
        ("t.arrow", table.write_ipc),
        ("t.jsonl", table.write_ndjson),
    ]:
        write(tmp_path / name)
        assert fw.read(tmp_path / name).equals(table)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["007", "12"], ["007", "12"]),
        (["12345678901234567890123", "1"], ["12345678901234567890123", "1"]),
        (["9007199254740993", "1"], [9007199254740993, 1]),
        (["NA", "None", "Gd"], ["NA", "None", "Gd"]),
        (["1"] * 500 + ["1.5"], [1.0] * 500 + [1.5]),
        (["1"] * 500 + ["x"], ["1"] * 500 + ["x"]),
        (["12%", "0.5%"], [0.12, 0.005]),
        (['"1,234"', "(5)"], [1234, -5]),
        (["01/02/2020"], ["01/02/2020"]),
        (["5'11\"", '6"', "x"], ["5'11\"", '6"', "x"]),
        (['"two\nlines"'], ["two\nlines"]),
    ],
)
def test_values(read, values, expected):
    assert read("n,v\n" + "".join(f"1,{value}\n" for value in values))["v"].to_list() == expected


def test_names_are_made_unique(read):
    assert read(",a,a,a_2\n0,1,2,3\n").columns == ["column_1", "a", "a_3", "a_2"]


def test_known_columns_are_found_in_another_case_and_keep_their_type(read):
    assert read("Home Town,AGE\n01,x\n", types={"home_town": "text", "age": "number"}).to_dicts() == [
        {"home_town": "01", "age": "x"}
    ]


@pytest.mark.parametrize("row", ["M,NA,NA", ",NA,NA", "M,x,"])
def test_a_first_row_of_short_words_is_not_taken_for_units(read, row):
    assert len(read(f"sex,age,size\n{row}\nF,1,2\nM,3,4\n")) == 3


def test_one_column(read):
    assert read("x\n1\n\n2\n\n")["x"].to_list() == [1, None, 2]


def test_an_ambiguous_decimal_mark_is_asked_for(read):
    with pytest.raises(fw.DataError, match=r"1,234 may have a decimal comma.*--decimal"):
        read("a;b\n1,234;1\n")
    assert read("a;b\n1,234;1\n", decimal=",")["a"][0] == 1.234
    assert read("a;b\n1.234;0,5\n").row(0) == (1234, 0.5)


@pytest.mark.parametrize(
    ("content", "message"),
    [("title\na,b\n1,2\n3,4\n5,6,7\n", "Line 5 has 3 fields"), ('a,b\n1,2\n"3,4\n5,6\n', "opens on line 3")],
)
def test_a_broken_row_is_named_by_its_line(read, content, message):
    with pytest.raises(fw.FileError, match=message):
        read(content)
