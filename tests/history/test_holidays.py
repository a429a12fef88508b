import datetime as dt
import sys

import holidays
import polars as pl
import pytest
from support.engines import on_both_engines

import featwright as fw


def test_every_day_of_a_year_in_two_places():
    days = pl.date_range(dt.date(2024, 1, 1), dt.date(2024, 12, 31), eager=True)
    table = pl.DataFrame({"day": days}).join(pl.DataFrame({"place": ["DE-BY", "us"]}), how="cross")
    years = range(2023, 2026)
    known = {"DE-BY": holidays.Germany(subdiv="BY", years=years), "us": holidays.UnitedStates(years=years)}
    for day, place, is_holiday, to, since in on_both_engines(fw.Holidays("day", by="place").fit(table), table).rows():
        distances = [(holiday - day).days for holiday in known[place]]
        assert (is_holiday, to, since) == (
            0 in distances,
            min(d for d in distances if d >= 0),
            min(-d for d in distances if d <= 0),
        )


def test_a_saved_recipe_needs_no_library_and_knows_its_limits(tmp_path, monkeypatch):
    fw.Holidays("day", by="place").fit({"day": ["2024-05-05"] * 2, "place": ["FR", "GB"]}).save(tmp_path / "r.json")
    monkeypatch.setitem(sys.modules, "holidays", None)
    new = {"day": ["2030-07-14", "2080-07-14", "1990-07-14", "2030-07-14"], "place": ["FR", "FR", "GB", "JP"]}
    assert fw.load(tmp_path / "r.json").transform(new)["day_is_holiday"].to_list() == [1, None, None, None]


def test_an_unknown_country_is_named():
    with pytest.raises(fw.ParameterError, match="No holidays are known for 'Narnia'"):
        fw.Holidays("day", "Narnia").fit({"day": ["2024-05-05"]})
