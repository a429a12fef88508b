import bz2
import gzip
import io
import lzma
import os
import sys
import threading
import zipfile

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import featwright as fw
from featwright.tables import codes, limits, sources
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


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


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
        CLEAN.replace("true\n", "true,,\r").replace("member\n", "member\r\n"),
        CLEAN.replace("true", "yes"),
        CLEAN.replace("true", "WAHR").replace("false", "FALSCH"),
        "sep=,\n" + CLEAN,
        f"```csv\n{CLEAN}```\n",
        CLEAN.replace("30", "30.0"),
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
    for packer in (gzip, bz2, lzma):
        assert read(packer.compress(CLEAN.encode("utf-16")), "table.csv.packed").equals(table)
    assert read(zipped({"table.csv": CLEAN, "__MACOSX/._table.csv": "x"}), "table.zip").equals(table)
    for name, write in [
        ("t.parquet", table.write_parquet),
        ("t.arrow", table.write_ipc),
        ("t.arrows", table.write_ipc_stream),
        ("t.jsonl", table.write_ndjson),
        ("t.json", table.write_json),
    ]:
        write(tmp_path / name)
        assert read((tmp_path / name).read_bytes(), "known by its [content]*").equals(table)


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
        (["20-", "50-", "7"], ["20-", "50-", "7"]),
        (["5-", "\u22123", '"1,23,456"'], [-5, -3, 123456]),
        (["7.25", '"7,5"'], [7.25, 7.5]),
        (["1.5", "inf", "NaN"], [1.5, None, None]),
        (["+4915112345678", "1"], ["+4915112345678", "1"]),
        (["Nan", "Inf"], ["Nan", "Inf"]),
        (['="007"', "12"], ["007", "12"]),
        (["Yes", "No"], ["Yes", "No"]),
        (["01/02/2020"], ["01/02/2020"]),
        (["5'11\"", '6"', "x"], ["5'11\"", '6"', "x"]),
        (['"two\nlines"'], ["two\nlines"]),
    ],
)
def test_values(read, values, expected):
    assert read("n,v\n" + "".join(f"1,{value}\n" for value in values))["v"].to_list() == expected


def test_names_are_made_unique(read):
    assert read(",a,a,a_2\n0,1,2,3\n").columns == ["column_1", "a", "a_3", "a_2"]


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
    [
        ("a,b\n1,2,\n3,4,\n" + "5,6,\n" * 300 + "7,8,9\n", "Line 304 has 3 fields, but the header has 2"),
        ("a,b\n" + '1,"x\ny"\n' * 1500 + "1,2,3\n", "Line 3002 has 3 fields"),
        ("title\na,b\n1,2\n3,4\n5,6,7\n", "Line 5 has 3 fields"),
        ('a,b\n1,2\n"3,4\n5,6\n', "opens on line 3"),
    ],
    ids=range(4),
)
def test_a_broken_row_is_named_by_its_line(read, content, message):
    with pytest.raises(fw.FileError, match=message):
        read(content)


@pytest.mark.parametrize("above", ["", "# made up\n\n"])
def test_a_first_row_that_is_like_the_others_is_data(read, above):
    rows = [(50 - i, 3.5 + i % 3, "ab"[i % 2]) for i in range(12)]
    with pytest.warns(fw.FeatwrightWarning, match="There is no header"):
        table = read(above + "".join(f"{a},{b},{c}\n" for a, b, c in rows))
    assert (table.columns, table.rows()) == (["column_1", "column_2", "column_3"], rows)


@pytest.mark.parametrize("header", ["0,1,2", "2019,2020,2021", "a,1,5"])
def test_numbers_that_are_names(read, header):
    assert read(header + "\n" + "1,2,3\n0,0,6\n" * 6).columns == header.split(",")


@pytest.mark.parametrize("name", ["Muñoz", "O\u2019Brien"])
def test_one_accent_in_a_long_file(read, data, name):
    text = (data / "titanic" / "train.csv").read_text().replace("Braund", name, 1)
    assert read(text.encode("cp1252"))["Name"][0].startswith(name)


def test_the_first_accent_may_come_late(read, monkeypatch):
    monkeypatch.setattr(sources, "BLOCK_BYTES", 64)
    monkeypatch.setattr(sources, "_BLOCKS_TO_TELL_ENCODING", 4)
    last = "Une crème brûlée à la française"
    assert read(("a,b\n" + "1,plain\n" * 100 + f"2,{last}\n").encode("cp1252"))["b"][-1] == last


@pytest.mark.parametrize("header", ["x^2,y", "^x$,*", "1,0x", "BZh,PAR1", "PAR1,b"])
def test_odd_names(read, header):
    assert read(f"{header}\n1,2\n").to_dicts() == [dict(zip(header.split(","), [1, 2], strict=True))]


def test_a_line_break_in_quotes_is_the_same_from_windows(read):
    assert read('a,b\r\n1,"x\r\ny"\r\n').row(0) == (1, "x\ny")


@pytest.mark.parametrize(
    ("usual", "late", "expected"),
    [
        ("7", "007", ["7", "007"]),
        ("7", '"007"', ["7", "007"]),
        ("7", " 007", ["7", "007"]),
        ("7.5", "007.5", ["7.5", "007.5"]),
        ("7", "+4915112345678", ["7", "+4915112345678"]),
        ("7", "7.5", [7.0, 7.5]),
        ("7", "7 ", [7, 7]),
        ("7", "NA", [7, None]),
        ("7", "x", ["7", "x"]),
        ("7", "1" * 20, ["7", "1" * 20]),
        ("7.0", "8.5", [7.0, 8.5]),
        ("7.5", "-inf", [7.5, None]),
        ("true", "maybe", ["true", "maybe"]),
        ("a", " b\u00a0", ["a", "b"]),
        ("a", '""', ["a", None]),
        ("", "5", [None, 5]),
    ],
)
def test_one_late_value_decides_in_a_long_file(read, monkeypatch, usual, late, expected):
    monkeypatch.setattr(codes, "_PART_BYTES", 2**16)
    for n, rows in (("1", 20_000), ("01", 1_500)):  # far from the start; and beside a column of codes
        column = read("n,v\n" + f"{n},{usual}\n" * rows + f"{n},{late}\n" + f"{n},{usual}\n" * 5)["v"]
        assert [(value, type(value)) for value in column.gather([0, rows])] == [(x, type(x)) for x in expected]


@pytest.mark.parametrize("shift", range(5))
def test_a_code_is_found_where_two_parts_of_a_file_meet(read, monkeypatch, shift):
    monkeypatch.setattr(codes, "_PART_BYTES", 2**16)
    content = "n" * (1 + shift) + ",v\n" + "1,7\n" * (2**14 - 2) + "1,07\n1,7\n"
    assert read(content)["v"][-2] == "07"


def test_a_row_of_missing_words_is_a_row(read):
    assert len(read("a,b\n1,NA\nNA,2\n" + "1,2\n" * 1500 + "NA,NA\n\n,\n3,4\n")) == 1504


def test_a_file_of_many_batches_gives_what_was_written(read):
    rows = pl.int_range(400_000, eager=True)
    table = pl.DataFrame({"n": rows, "x": rows / 8, "t": "a;b " + rows.cast(pl.String), "code": rows.cast(pl.String)})
    table[399_990, "code"] = "007"
    assert read(table.write_csv(separator=";", decimal_comma=True)).equals(table)


@pytest.mark.parametrize("content", ["a\tb\n1,234\t1\n", "a;b\n1.234;1\n", 'a,b,c\n"1,234",0.5,"0,5"\n'])
def test_no_decimal_mark_is_guessed(read, content):
    with pytest.raises(fw.DataError, match="--decimal"):
        read(content)


def test_json_lines_as_python_writes_them(read):
    content = '\ufeff{"id": 123456789012345678901234, "x": NaN}\r\n\r\n{"id": 1, "x": 1.5}\r\n'
    assert read(content, "t.jsonl").rows() == [("123456789012345678901234", None), ("1", 1.5)]
    assert read('{"id": 123456789012345678901234}\n', "t.jsonl").rows() == [("123456789012345678901234",)]


def test_a_json_list_pasted_from_markdown(read):
    assert read('```json\n[\n{"a": 1}\n]\n```\n', "t.json").rows() == [(1,)]


def test_a_folder_of_parquet_files(tmp_path):
    for name, n in [("k=a/part-10", 2), ("k=a/part-9", 1), ("k=b/part-0", 3), ("_temporary/part-0", 4)]:
        pl.DataFrame({"n": [n]}).write_parquet(tmp_path / f"{name}.parquet", mkdir=True)
    (tmp_path / "_SUCCESS").touch()
    assert scan(tmp_path).collect().rows() == fw.read(tmp_path).rows() == [(1, "a"), (2, "a"), (3, "b")]


def test_standard_input_can_be_read_twice(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CLEAN.encode("cp1252")))))
    assert fw.read("-").rows() == scan("-").collect().rows() == ROWS


def test_a_named_pipe_is_read_anew_each_time(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    for n in (1, 2):
        threading.Thread(target=pipe.write_text, args=[f"n\n{n}\n"]).start()
        assert fw.read(pipe).item() == n


def parquet_bytes():
    pl.DataFrame({"n": range(100)}).write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (gzip.compress(CLEAN.encode())[:-20], {}, "ended before"),
        (parquet_bytes()[:-20], {}, "Can't read"),
        (zipped({"train.csv": CLEAN, "test.csv": CLEAN}), {}, "holds 'train.csv' and 'test.csv'"),
        (zipped({"a.csv": CLEAN})[:-30], {}, "not a zip file"),
        ('{"a": 1}\n{"a": 2,}\n', {}, "Line 2 is not valid JSON"),
        ('{"a": ' + "[" * 100_000 + "]" * 100_000 + "}\n", {}, "nested too deeply"),
        ('{"a":' * 900 + "1" + "}" * 900, {}, "limit is 50 levels"),
        ('a,b\n"x,1\ny,2\n', {}, "opens on line 2"),
        ('a,"b\n1,2\n', {}, "opens on line 1"),
        (CLEAN.encode("cp1252"), {"encoding": "utf-8"}, "not utf-8 text.*--encoding"),
        (CLEAN, {"encoding": "utf-9"}, "no encoding 'utf-9'"),
        (CLEAN, {"encoding": "hex"}, "no encoding 'hex'"),
        (CLEAN, {"separator": "::"}, "one character"),
        (CLEAN, {"seperator": ";"}, "Did you mean 'separator'"),
        ("a," * limits.COLUMNS + "a\n", {}, "100,001 columns"),
        ("a,b\n1," + "x" * (limits.CELL_CHARACTERS + 1), {}, "longer than the limit"),
        ("a,b\n" + "1,x\n" * 200_000 + "1," + "x" * (limits.CELL_CHARACTERS + 1), {}, "in 'b' is longer than"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_what_cannot_be_read_is_refused_clearly(read, content, options, message):
    with pytest.raises(fw.FeatwrightError, match=message):
        read(content, **options)


def test_a_long_value_within_the_limit(read):
    assert len(read('a,b\n1,"' + "x " * 400_000 + 'x"\n2,y\n')["b"][0]) == 800_001


@pytest.mark.parametrize("pack", [gzip.compress, lambda content: zipped({"t.csv": content})])
def test_an_archive_that_unpacks_without_end_is_refused(read, monkeypatch, pack):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1_000_000)
    with pytest.raises(fw.FileError, match="more than 200 times"):
        read(pack(b"0\n" * 2_000_000))


def test_a_device_is_refused():
    with pytest.raises(fw.FileError, match="neither a file nor a pipe"):
        fw.read(os.devnull)
