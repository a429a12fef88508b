"""Every line of an untidy file is data, is named in one notice, or leads to a question."""

import warnings

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import featwright as fw
from featwright.cli import main

SHOPS, SHOP_ROWS = "shop,sales\na,10\nb,20\n", [("shop", "sales"), ("a", 10), ("b", 20)]
YEARS, YEAR_ROWS = "year,n\n2020,1\n2021,5\n", [("year", "n"), (2020, 1), (2021, 5)]
REGIONS = "shop,region,sales\na,N,1\nb,S,2\n"
REGION_ROWS = [("shop", "region", "sales"), ("a", "N", 1), ("b", "S", 2)]
JOINED = [("shop", "2022 units", "2022 value", "2023 units", "2023 value"), ("a", 1, 2, 3, 4), ("b", 5, 6, 7, 8)]
PIPES = [("id", "item", "price"), (1, '2" pipe', 5), (2, "nut", 6), (3, '3" hose', 7)]
WORDS, WORD_ROWS = "name,city,job\nAnn,Rome,cook\n", [("name", "city", "job"), ("Ann", "Rome", "cook")]

# The text, its names and rows, and a part of its one notice.
CASES = [
    # Footers
    (SHOPS + "Total,30\nSource: survey,\n", SHOP_ROWS, "2 lines of totals or notes at the end: 'Total, 30' and 'Sou"),
    (YEARS + "Figures are provisional,\n", YEAR_ROWS, "'Figures are provisional'"),
    (SHOPS + "Figures are provisional,\n", SHOP_ROWS, "'Figures are provisional'"),
    (YEARS + "Total,6\nAverage,3\n", YEAR_ROWS, "2 lines of totals"),
    (SHOPS + "Total sales,30\n", SHOP_ROWS, "1 line of totals"),
    (SHOPS + "\nSource: tax, customs, and others\n", SHOP_ROWS, "1 line of totals"),
    (REGIONS + ",,\nFootnotes,,\n1,Estimated,\n2,Revised,\n", REGION_ROWS, "3 lines of totals"),
    (REGIONS + "\nExported,2024-05-01\nRows,2\n", REGION_ROWS, "2 lines of totals"),
    (YEARS + "\nReport,Sales\nCreated,2024-05-01\n", YEAR_ROWS, "2 lines of totals"),
    (REGIONS + ',Total,3\n"A note,\non two lines"\n', REGION_ROWS, "2 lines of totals"),
    ("k,n\na,1\nb,2\nc,3\nd,4\ne,5\nAll,15\n", [("k", "n"), *zip("abcde", range(1, 6), strict=True)], "'All, 15'"),
    (REGIONS + "\n" + YEARS, REGION_ROWS, "3 lines of totals or notes at the end: 'year, n'"),
    ("k;n\n" + "a;1.000,50\n" * 5 + "Bund;5.002,50\n", [("k", "n"), *[("a", 1000.5)] * 5], "'Bund, 5.002,50'"),
    ("k,n,rate\n" + "a,2,0.5\n" * 5 + ",10,0.5\n", [("k", "n", "rate"), *[("a", 2, 0.5)] * 5], "'10, 0.5'"),
    (SHOPS + "Total: all shops,31\nBron: CBS,\n", SHOP_ROWS, "2 lines of totals"),
    (SHOPS + "合計,30\n注\uff1a概数,\n", SHOP_ROWS, "2 lines of totals"),
    (SHOPS + "______\n© Statistics Office\n", SHOP_ROWS, "2 lines of totals"),
    (SHOPS + "Source: tax,\n" + ",\n" * 20_000, SHOP_ROWS, "1 line of totals"),
    ("film,kind\nUp,a\nAlien: Two,b\n", [("film", "kind"), ("Up", "a"), ("Alien: Two", "b")], ""),
    (SHOPS + ",30\n", [*SHOP_ROWS, (None, 30)], ""),
    (SHOPS + "c,30\n", [*SHOP_ROWS, ("c", 30)], ""),
    (SHOPS + "New York,\n", [*SHOP_ROWS, ("New York", None)], ""),
    (SHOPS + "Total Recall,7\n", [*SHOP_ROWS, ("Total Recall", 7)], ""),
    (YEARS + "2022\n", [*YEAR_ROWS, (2022, None)], ""),
    ("kind,n\nTotal,1\nPart,2\nTotal,3\n", [("kind", "n"), ("Total", 1), ("Part", 2), ("Total", 3)], ""),
    # Separators
    (
        "id,tags,score,comment\n1,a;b,5\n2,c;d,6\n3,e;f,7\n",
        [("id", "tags", "score", "comment"), (1, "a;b", 5, None), (2, "c;d", 6, None), (3, "e;f", 7, None)],
        "",
    ),
    ("comment\ngood\nslow; late\nok; cheap\n", [("comment",), ("good",), ("slow; late",), ("ok; cheap",)], ""),
    ("address\n12, High St\n14, Low Rd\n", [("address",), ("12, High St",), ("14, Low Rd",)], ""),
    ("price\n1,5\n2,25\n", [("price",), (1.5,), (2.25,)], ""),
    ("tags,who\n" + "a;b;c,x\n" * 9, [("tags", "who"), *[("a;b;c", "x")] * 9], ""),
    ("Sales, 2024\nshop;price, EUR\na;1,5\nb;2,5\n", [("shop", "price, EUR"), ("a", 1.5), ("b", 2.5)], "1 line above"),
    ("1,5;7,5\n3,5;4,5\n", [("column_1", "column_2"), (1.5, 7.5), (3.5, 4.5)], "no header"),
    ("shop  region sales\na     N      1\nb     S      2\n", REGION_ROWS, ""),
    ("full name\nAnn Roe\nBo Doe\n", [("full name",), ("Ann Roe",), ("Bo Doe",)], ""),
    ("0.5 7\n1.5 3\n", [("column_1", "column_2"), (0.5, 7), (1.5, 3)], "no header"),
    ("Sales\n" + SHOPS.replace(",", ";") + "\nFinal\nIn euros\nBy tax\n", SHOP_ROWS, "3 lines of totals"),
    ('"Sales by shop"\n\n"shop" "sales"\n"a" 10\n"b" 20\n', SHOP_ROWS, "1 line above"),
    # Quotes
    ('"a\tb\nc",d\nx,y\n', [("a\tb\nc", "d"), ("x", "y")], ""),
    ('id,item,price\n1,"2\\" pipe",5\n2,"nut",6\n3,"3\\" hose",7\n', PIPES, ""),
    ('id,item,price\n1,2" pipe,5\n2,nut,6\n3,3" hose,7\n', PIPES, ""),
    ('id\tt\tn\n1\t"a\t5\n2\tb\t6\n3\tc"\t7\n', [("id", "t", "n"), (1, '"a', 5), (2, "b", 6), (3, 'c"', 7)], "quote"),
    ('id\tt\n1\t"a\n2\tb\n3\t"c\n', [("id", "t"), (1, '"a'), (2, "b"), (3, '"c')], "quote on line 2 and 4"),
    ('id\tt\n1\t"a\n2\tb\n', [("id", "t"), (1, '"a'), (2, "b")], "quote on line 2"),
    ('id,t\n1,"High St\nLeeds, UK"\n2,b\n', [("id", "t"), (1, "High St\nLeeds, UK"), (2, "b")], ""),
    ('id,t\n1,"C:\\"\n2,"a""b"\n', [("id", "t"), (1, "C:\\"), (2, 'a"b')], ""),
    # Lines above the table
    ("Report,Sales,\nCreated,2024-05-01,\n,,\n" + REGIONS, REGION_ROWS, "2 lines above the table: 'Report, Sales'"),
    ("Report,Sales\nCreated,2024-05-01\n\n" + REGIONS, REGION_ROWS, "2 lines above"),
    ("Report,Sales\nCreated,2024-05-01\n" + REGIONS, REGION_ROWS, "2 lines above"),
    ("Report,Sales\nCreated,2024-05-01\n\n" + SHOPS, SHOP_ROWS, "2 lines above"),
    ("Report,Sales,\nCreated,2024-05-01,\n" + REGIONS, REGION_ROWS, "2 lines above"),
    ("Report:,Sales\nCreated:,2024-05-01\n" + SHOPS, SHOP_ROWS, "2 lines above"),
    ("".join(f"Key {c},{c}\n" for c in "abcdefghij") + "\n" + REGIONS, REGION_ROWS, "10 lines above"),
    ("Sales, by shop, 2024\n" + SHOPS, SHOP_ROWS, "1 line above"),
    ("# made today, by hand\n" + SHOPS, SHOP_ROWS, "1 line above"),
    ("Report,Staff,\n,,\n" + WORDS, WORD_ROWS, "1 line above"),
    ("Staff\n" + WORDS, WORD_ROWS, "1 line above"),
    ("Prices\n\nprice\n1\n2\n", [("price",), (1,), (2,)], "1 line above"),
    ("# x,y\n1,7\n3,4\n", [("# x", "y"), (1, 7), (3, 4)], ""),
    ("a,b,\n1,2,\n3,4,5\n6,7,8\n", [("a", "b", "column_3"), (1, 2, None), (3, 4, 5), (6, 7, 8)], ""),
    (",,c,\nx,y,3,4\nz,w,8,9\n", [("column_1", "column_2", "c", "column_4"), ("x", "y", 3, 4), ("z", "w", 8, 9)], ""),
    (",Sales,,Costs\nshop,2019,2020,2021\nx,1,2,3\n", [("shop", "2019", "2020", "2021"), ("x", 1, 2, 3)], "above"),
    ("notes,at,,top\nand,,more,\nk,x,y,z\na,1,2,7\n", [("k", "x", "y", "z"), ("a", 1, 2, 7)], "2 lines above"),
    # Headers of several rows
    ("shop,2022,,2023,\n,units,value,units,value\na,1,2,3,4\nb,5,6,7,8\n", JOINED, "Joined the names"),
    (",2022,,2023,\nshop,units,value,units,value\na,1,2,3,4\nb,5,6,7,8\n", JOINED, "Joined the names"),
    ("Title\nshop,2022,2022,2023,2023\nshop,units,value,units,value\na,1,2,3,4\nb,5,6,7,8\n", JOINED, "Joined"),
    (
        "id,Pets,\n,Cat,Dog\n1,Cat,\n2,,Dog\n",
        [("id", "Pets Cat", "Pets Dog"), (1, "Cat", None), (2, None, "Dog")],
        "Jo",
    ),
    (
        'shop,region,sales\nWhich?,Where?,How much was sold?\n{"a":1},{"b":2},{"c":3}\na,N,1\nb,S,2\n',
        REGION_ROWS,
        "line 3",
    ),
    ("| shop | sales |\n|---|--:|\n| a | 10 |\n| b | 20 |\n", SHOP_ROWS, "Skipped line 2"),
    ("shop | sales\n-----+------\n a | 10\n b | 20\n", SHOP_ROWS, "Skipped line 2"),
    ("shop,sales\n,Euros\na,10\nb,20\n", SHOP_ROWS, "Skipped line 2, 'Euros', as units"),
    ("year,n\nCode,D7\nUnit,%\nNotes,\nNext,July\n2020,1\n2021,5\n", YEAR_ROWS, "'Code, D7', down to line 5,"),
    (",x,x\n,min,max\nk,,\na,1,2\nb,3,5\n", [("k", "x min", "x max"), ("a", 1, 2), ("b", 3, 5)], "to line 3"),
    ("year,n\n-,$\n2020,1\n2021,5\n", YEAR_ROWS, "as units"),
    ("year,n\nyr,kg\n2020,1\n2021,5\n", YEAR_ROWS, "Skipped line 2, 'yr, kg', as units"),
    (
        "k,x,y\na,absent,absent\nb,1,2\nc,3,4\n",
        [("k", "x", "y"), ("a", "absent", "absent"), ("b", "1", "2"), ("c", "3", "4")],
        "",
    ),
    ("k,k,n\na,b,1\nc,d,x\ne,f,2\n", [("k", "k_2", "n"), ("a", "b", "1"), ("c", "d", "x"), ("e", "f", "2")], ""),
    ("home,away\nhome,away\naway,home\n", [("home", "away"), ("home", "away"), ("away", "home")], ""),
    ("Report,Sales\n" + SHOPS, [("Report", "Sales"), ("shop", "sales"), ("a", "10"), ("b", "20")], "--header-row 2"),
    # No header
    ("2020-01-01,1.5\n" * 20, [("column_1", "column_2"), *[("2020-01-01", 1.5)] * 20], "no header"),
    ("# made up\n\nAnn,34\nBo,51\n", [("column_1", "column_2"), ("Ann", 34), ("Bo", 51)], "no header"),
    ("\ufeff7,2\n\n5,3\n", [("column_1", "column_2"), (7, 2), (5, 3)], "no header"),
    ("2019,3\n2020,4\n", [("column_1", "column_2"), (2019, 3), (2020, 4)], "no header"),
    ("1.5\n2.5\n", [("column_1",), (1.5,), (2.5,)], "no header"),
    ("0,1,2\n5,3,9\n", [("0", "1", "2"), (5, 3, 9)], ""),
    ("land,2019,2020\nPeru,3,9\n", [("land", "2019", "2020"), ("Peru", 3, 9)], ""),
    ("land,2020-01,2020-02\nPeru,3,9\n", [("land", "2020-01", "2020-02"), ("Peru", 3, 9)], ""),
    ("10,20,30\n5,3,9\n", [("10", "20", "30"), (5, 3, 9)], "--no-header"),
    # R's write.table
    ('"h"\t"w"\n"1"\t170\t65\n"2"\t182\t80\n', [("column_1", "h", "w"), (1, 170, 65), (2, 182, 80)], "row's name"),
    (
        '"h" "w"\n"Ann Roe" 170 65\n"Bo" 182 80\n',
        [("column_1", "h", "w"), ("Ann Roe", 170, 65), ("Bo", 182, 80)],
        "name",
    ),
    # Among the rows
    ("shop,sales\na,10\n# checked\nshop,sales\nb,20\n", SHOP_ROWS, "1 comment among the rows. Skipped 1 repeat"),
    ("\ufeffshop,sales\na,10\n#paused\n\ufeffshop,sales\nb,20\n", SHOP_ROWS, "1 comment among the rows. Skipped 1 rep"),
    ('k,n\n#1,5\n#2\n"x\n\n# y\nk,n\n",7\n', [("k", "n"), ("#1", 5), ("#2", None), ("x\n\n# y\nk,n", 7)], ""),
    ("shop,sales\n\na,10\n,\nb,20\n\n,\n", SHOP_ROWS, ""),
]


@pytest.fixture
def read(tmp_path):
    def names_rows_and_notice(text, **options):
        (path := tmp_path / "table.csv").write_bytes(text.encode())
        with warnings.catch_warnings(record=True, action="always", category=fw.FeatwrightWarning) as caught:
            table = fw.read(path, **options)
            notices = [str(notice.message) for notice in caught if notice.category is fw.FeatwrightWarning]
            assert_frame_equal(fw.scan(path, **options).collect(), table, check_exact=True)
        assert len(notices) <= 1
        return [tuple(table.columns), *table.rows()], "".join(notices)

    return names_rows_and_notice


@pytest.mark.parametrize(("text", "expected", "part"), CASES, ids=range(len(CASES)))
def test_every_line_is_accounted_for(read, text, expected, part):
    table, notice = read(text)
    assert table == expected
    assert part in notice if part else not notice
    assert read(text.replace("\n", "\r\n")) == (table, notice)


LONG = "id,item,price\n" + "".join(f"{n},nut,5\n" for n in range(60_000))  # longer than the part that is looked at


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SHOPS + "\n" + REGIONS, r"line 1, and another on line 5. Choose one with --range 1:4 or --range 5:\."),
        (SHOPS + "\n" + YEARS + "2022,7\n", "another on line 5"),
        (SHOPS + ",\nCosts,\nplace,cost\nx,1\ny,2\n", "another on line 6"),
        (SHOPS + "shop,cost\nx,1\ny,2\n", "another on line 4"),
        (YEARS + "\n" + REGIONS, "another on line 5"),
        (YEARS + "\n" + REGIONS + "c,N,3\n" * 20, "another on line 5"),
        (WORDS + "Bo,Oslo,vet\n\nlast,first,middle,title\nRoe,Ann,Jo,Dr\n", "another on line 5"),
        (LONG + "\nkey,name,cost\n" + "1,bolt,2\n" * 9_000, "another on line 60003"),
        ("tags\na;b\nc;d\n", "--header-row 2 or --header-row 1"),
        ("a,b;c\nd,e;f\n", "',' and ';' fit equally well"),
        ("id,price\n1,2,50\n2,3,75\n", "Line 2 has 3 fields, but the header has 2"),
        ('a,b,c\n1,"x,2\n3,4\n5,"y",6\n', "opens on line 2 runs into line 4"),
    ],
    ids=range(12),
)
def test_what_stays_unclear_is_asked(read, text, message):
    with pytest.raises(fw.FileError, match=message):
        read(text)


@pytest.mark.parametrize(
    "rows",
    [
        '1,2" a,5\n2,b,6\n3,3" c,7\n',
        '1,"a,5\n2,b,6\n3,c",7\n',
        '1,"2\\" a",5\n2,"b",6\n3,"3\\" c",7\n',
        '1,"a,5\n2,b,6\n3,"c,7\n',
    ],
)
def test_stray_quotes_far_down_merge_no_rows(tmp_path, rows):
    (tmp_path / "t.csv").write_text(LONG + rows + "9,nut,5\n" * 9_000)
    with warnings.catch_warnings(action="ignore"):
        assert fw.read(tmp_path / "t.csv")["price"][59_999:60_004].to_list() == [5, 5, 6, 7, 5]


def test_the_footer_of_a_long_file(read):
    table, notice = read(LONG + 'Total,,300000\n\n"Source: tax,\ncustoms"\nProvisional\n')
    assert (len(table), table[-1]) == (60_001, (59_999, "nut", 5))
    assert "3 lines of totals or notes" in notice


def test_a_long_files_total_is_known_in_any_language(read):
    table, notice = read("k,n\n" + "a,5\n" * 20_000 + "Yhteensä,100000\n")
    assert len(table) == 20_001
    assert "'Yhteensä, 100000'" in notice


def test_lines_among_the_rows_of_a_long_file(read):
    table, notice = read(LONG + '1,"x\n\ny",5\n\n# checked\n' + LONG)
    assert table[60_000:60_003] == [(59_999, "nut", 5), (1, "x\n\ny", 5), (0, "nut", 5)]
    assert (len(table), notice) == (120_002, "Skipped 1 comment among the rows. Skipped 1 repeat of the header.")


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("Report,Sales\n\n" + SHOPS, {"header_row": 3}, SHOP_ROWS),
        ("x\n" * 300 + SHOPS.replace(",", ";"), {"header_row": 301}, SHOP_ROWS),
        (YEARS + "\n" + SHOPS, {"header_row": 5}, SHOP_ROWS),
        ("tags\na;b\nc;d\n", {"header_row": 1}, [("tags",), ("a;b",), ("c;d",)]),
        ("tags\na;b\nc;d\n", {"header_row": 2}, [("a", "b"), ("c", "d")]),
        ("x,y\nm,kg\n1,2\n3,4\n", {"header_row": 1}, [("x", "y"), ("m", "kg"), ("1", "2"), ("3", "4")]),
        ("a,\nb,c\n", {"header": False}, [("column_1", "column_2"), ("a", None), ("b", "c")]),
        ("10,20,30\n5,3,9\n", {"header": False}, [("column_1", "column_2", "column_3"), (10, 20, 30), (5, 3, 9)]),
        ("7,2\n5,3\n", {"header": True}, [("7", "2"), (5, 3)]),
        ("7,x\n", {"types": {"column_1": "integer", "column_2": "text"}}, [("column_1", "column_2"), (7, "x")]),
        (SHOPS + "c,1\n\nd,2,3\n\n", {"skip_footer": 2}, SHOP_ROWS),
        (SHOPS + "Total,30\n", {"skip_footer": 0}, [*SHOP_ROWS, ("Total", 30)]),
        (SHOPS + "c,1\n" * 20_000, {"skip_footer": 20_000}, SHOP_ROWS),
        (SHOPS + "\n" + REGIONS, {"range": "1:4"}, SHOP_ROWS),
        (SHOPS + "\n" + REGIONS, {"range": "5:"}, REGION_ROWS),
        ("x\n" + REGIONS, {"range": "$b$2:C3"}, [("region", "sales"), ("N", 1)]),
        ("x\ny\n" + REGIONS, {"range": "C2:C", "header_row": 3}, [("sales",), (1,), (2,)]),
    ],
    ids=range(17),
)
def test_the_user_can_say_it(read, text, options, expected):
    assert read(text, **options) == (expected, "")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"header_row": 0}, "1 or more"),
        ({"header_row": 9}, "empty or beyond the end"),
        ({"header_row": 1, "header": False}, "can't go with --no-header"),
        ({"header": 0}, "use header_row"),
        ({"skip_footer": -1}, "0 or more"),
        ({"skip_footer": 2}, "leaves no rows"),
        ({"range": "C5:A1"}, "top left to bottom right"),
        ({"range": "all"}, "top left to bottom right"),
        ({"range": "A9:B12"}, "is empty"),
        ({"range": "X1:Z2"}, "is empty"),
    ],
)
def test_an_option_that_cannot_be_followed(read, options, message):
    with pytest.raises(fw.FeatwrightError, match=message):
        read(SHOPS, **options)


def test_the_options_reach_a_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    fw.Recipe([fw.Derive({"twice": "column_1 * 2"})]).fit(pl.DataFrame({"column_1": [1]})).save("recipe.json")
    (tmp_path / "t.csv").write_text("x,x\na,1\nb,2\nc,3\n")
    options = ["--range", "B2:B", "--no-header", "--skip-footer", "1", "--type", "column_1=integer"]
    assert main(["transform", "recipe.json", "t.csv", *options]) == 0
    assert pl.read_csv(capsys.readouterr().out.encode())["twice"].to_list() == [2, 4]
    assert main(["transform", "recipe.json", "t.csv", "--type", "zip=txt"]) == 1
    assert "Did you mean 'text'?" in capsys.readouterr().err
