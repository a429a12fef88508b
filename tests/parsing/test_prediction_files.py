"""Training's format holds for a new file, unless the file is consistently in another convention."""

import datetime as dt
import json

import pandas as pd
import pytest

import featwright as fw

THOUSANDS = 'v,x\n"8,500",0.5\n"1,200",0.5\n'
COMMAS, GROUPED_COMMAS = "v;x\n2,5;0,5\n3,25;0,5\n", "v;x\n1.234,5;0,5\n3,25;0,5\n"


@pytest.fixture
def predicted(tmp_path):
    def by(recipe, training, new, **options):
        (path := tmp_path / "table.csv").write_text(training if isinstance(training, str) else "", encoding="utf-8")
        recipe.fit(fw.read(path) if isinstance(training, str) else training)
        path.write_text(new, encoding="utf-8")
        return recipe.transform(fw.read(path, types=recipe.file_types(), **options))

    return by


@pytest.fixture
def amounts(predicted):
    return lambda *files, **options: predicted(fw.Derive({"w": "v + 0"}), *files, **options)["w"].to_list()


@pytest.fixture
def days(predicted):
    def month_and_day(trained, *new):
        recipe = fw.DateParts("d", ["month", "day"])
        made = predicted(recipe, {"d": [trained]}, "\n".join(["D", *new, ""])).drop("d")
        assert predicted(recipe, {"d": [trained]}, "\n".join(json.dumps({"D": x}) for x in new)).drop("d").equals(made)
        return made.rows()

    return month_and_day


@pytest.mark.parametrize(
    ("training", "new", "expected"),
    [
        (THOUSANDS, 'v,x\n"8,500",1\n"12,000",1\n"12,00",1\n', [8500, 12000, None]),
        (THOUSANDS, 'v,x\n"12,00",1\n', [None]),
        (THOUSANDS, "v;x\n8,500;1\n12,000;1\n12,00;1\n", [8500, 12000, None]),
        ("v;x\n1.200.000;1\n", "v;x\n8.500;1\n12.000;1\n12.50;1\n", [8500, 12000, None]),
    ],
)
def test_a_typo_is_one_unreadable_value(amounts, training, new, expected):
    with pytest.warns(fw.FeatwrightWarning, match="1 value in 'v'"):
        assert amounts(training, new) == expected


@pytest.mark.parametrize(
    ("training", "new", "expected"),
    [
        (COMMAS, "v,x\n2.125,0.5\n", [2.125]),
        (COMMAS, "v,x\n2.125,1\n8.5,1\n", [2.125, 8.5]),
        (THOUSANDS, "v;x\n8.500;0,5\n900;0,25\n", [8500, 900]),
        (THOUSANDS, "v\tx\n8.500\t0,5\n1.200.000\t0,25\n", [8500, 1_200_000]),
    ],
)
def test_a_file_in_the_other_convention_is_read_in_that(amounts, training, new, expected):
    with pytest.warns(fw.FeatwrightWarning, match="another decimal mark"):
        assert amounts(training, new) == expected


@pytest.mark.parametrize("training", [COMMAS, GROUPED_COMMAS])
def test_a_cell_that_stays_ambiguous_is_asked_about(amounts, training):
    with pytest.raises(fw.DataError, match=r"In 'v', 2\.125 may have.*--decimal"):
        amounts(training, "v,x\n2.125,1\n")
    assert amounts(training, "v,x\n2.125,1\n", decimal=".") == [2.125]
    assert amounts(training, "v;x\n2.125;1\n") == [2125]


def test_amounts_that_were_text_in_training_follow_the_file_too(predicted):
    training = pd.DataFrame({"v": ["2,5 €", "3,25 €"]})
    assert predicted(fw.ReadNumber("v"), training, "v;x\n2,125 €;1\n")["v_amount"][0] == 2.125
    with pytest.warns(fw.FeatwrightWarning, match="another decimal mark"):
        assert predicted(fw.ReadNumber("v"), training, "v,x\n2.125,1\n8.5,1\n")["v_amount"].to_list() == [2.125, 8.5]


@pytest.mark.parametrize("cell", ["45%", 0.45])
def test_percentages_from_pandas_are_those_of_files(tmp_path, cell):
    recipe = fw.ReadNumber("v").fit(pd.DataFrame({"v": ["45%", "5%"]}))
    for name in ("new.csv", "new.xlsx"):
        fw.write({"v": [cell], "x": [1]}, tmp_path / name)
        assert recipe.transform(fw.read(tmp_path / name))["v_amount"][0] == 0.45


def test_one_date_never_outvotes_training(days):
    with pytest.warns(fw.FeatwrightWarning, match="05/13/2021 can't be read.*--date-order mdy"):
        assert days("13/02/2020", "02/11/2021", "03/10/2021", "05/13/2021") == [(11, 2), (10, 3), (None, None)]


def test_dates_that_are_consistently_in_the_other_order(days):
    with pytest.warns(fw.FeatwrightWarning, match="are day first, unlike in training"):
        assert days("02/13/2020", "1.2.20 10:30", "13.2.20 10:30", "14.2.20 10:30") == [(2, 1), (2, 13), (2, 14)]


@pytest.mark.parametrize(
    ("trained", "new"),
    [
        ("13/02/2020", ["01/02/2020"]),
        ("2020-02-13", ["01/02/2020", "13/02/2020"]),
        ("2020-02-13", ["1 Feb 2020"]),
        ("2020-02-13", ["43862"]),
        (dt.date(2020, 2, 13), ["02/01/2020", "02/13/2020"]),
    ],
)
def test_dates_in_another_spelling_than_trainings(days, trained, new):
    assert days(trained, *new)[0] == (2, 1)


def test_a_column_with_no_date_gets_a_notice(days):
    with pytest.warns(fw.FeatwrightWarning, match="held dates in training, but 'soon' is none"):
        assert days("2020-02-13", "soon") == [(None, None)]
