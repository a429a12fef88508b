import io
import runpy
import shutil

import polars as pl
import pytest
from support import ROOT

import featwright as fw
from featwright.cli import main

QUICK = ["--target", "returns", "--effort", "quick", "--models", "linear", "--validation", "0.3"]
STEPS = '[[steps]]\nstep = "Aggregate"\ntable = "orders"\ncolumns = "quantity * products_price"\nstatistics = "sum"\n'
BY_HAND = ["--no-discover", "--recipe", "steps.toml"]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    runpy.run_path(str(ROOT / "examples" / "make_shop_tables.py"))["main"](folder)
    for path in list(folder.iterdir()):
        path.rename(path.with_name(path.name.removeprefix("made_up_")))
    (folder / "steps.toml").write_text(STEPS)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        related = ["--related", "products.csv", "--related", "orders.csv"]
        assert main(["train", "customers.csv", *QUICK, *BY_HAND, *related, "--test", "new_customers.csv"]) == 0
    return folder


@pytest.fixture
def shop(files, tmp_path, monkeypatch):
    shutil.copytree(files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_keys_times_and_nesting_are_inferred(shop):
    metrics = fw.load("run").metrics
    assert [table["link"] for table in metrics["related"]] == [
        "The rows of orders are matched by customer_id, and count if their ordered is before the row's cutoff.",
        "The rows of products are matched by product_id, whatever their time.",
    ]
    assert metrics["time"] == ["cutoff"]


def test_new_rows_take_the_tables(shop, command):
    shutil.copy("orders.csv", "latest.csv")
    both = ["--related", "latest.csv", "--related", "products.csv"]
    code, printed, _ = command("predict", "run", "new_customers.csv", *both)
    assert (code, printed) == (0, (shop / "run" / "predictions.csv").read_text())
    assert "orders_" in command("transform", "run", "new_customers.csv", *both)[1]
    for more in ([], ["--predict"]):
        assert '"shop"."lines"' in command("sql", "run", "--table", "t", "--related", "orders=shop.lines", *more)[1]
    code, _, error = command("predict", "run", "new_customers.csv", "--related", "products.csv")
    assert (code, error) == (1, "Error: The related table 'orders' is needed. Give it with --related orders=FILE.\n")
    assert command("predict", "run", "new_customers.csv", *both, "--out", "latest.csv")[0] == 1
    assert (shop / "latest.csv").read_text() == (shop / "orders.csv").read_text()


def test_a_doubt_is_asked_about_or_stated_in_toml(shop, command, monkeypatch):
    pl.read_csv("orders.csv").with_columns(shipped="ordered").write_csv("orders.csv")
    features = ["features", "customers.csv", "--target", "returns", *BY_HAND, "--related"]
    code, _, error = command(*features, "orders.csv")
    assert code == 1
    assert "It could be ordered or shipped" in error
    assert error.count("\n") == 1

    (shop / "tables.toml").write_text(
        '[[related]]\nname = "orders"\ntable = "orders.csv"\non = "customer_id"\ntime = "ordered"\nat = "cutoff"\n'
        '[[related.related]]\nname = "products"\ntable = "products.csv"\non = "product_id"\n'
    )
    assert command(*features, "tables.toml")[0] == 0
    assert command("transform", "recipe.json", "new_customers.csv", "--related", "tables.toml")[0] == 0

    monkeypatch.setattr("sys.stdin", terminal := io.StringIO("2\n"))
    terminal.isatty = lambda: True
    code, _, error = command(*features, "orders.csv", "--related", "products.csv")
    assert code == 0
    assert "count if their shipped is before" in error


def test_discovery_finds_the_features_that_the_table_lacks(shop, command):
    assert command("train", "customers.csv", *QUICK, "--related", "orders.csv")[0] == 0
    run = fw.load("run")
    assert run.related_tables == ["orders"]
    assert run.score["log_loss"] < 0.9 * run.metrics["raw"]["log_loss"]


def test_targets_and_a_horizon(shop, command):
    targets = ["targets", "orders.csv", "--on", "customer_id", "--time", "ordered", "--horizon", "60d"]
    assert command(*targets, "--name", "returns")[1] == (shop / "customers.csv").read_text()
    past = ["--time", "cutoff", "--entity", "customer_id", "--horizon", "60d"]
    related = ["--related", "orders.csv", "--related", "products.csv"]
    code, printed, _ = command("train", "customers.csv", *QUICK, *BY_HAND, *past, *related)
    assert code == 0
    assert "The horizon is 60d" in printed
    assert "--related orders=" in printed


def test_a_type_can_be_given_for_a_related_table(shop, command):
    shutil.copy("run/predictions.csv", "expected.csv")
    orders = pl.read_csv("orders.csv")
    orders.with_columns(pl.col("ordered").str.replace_all("-", "")).write_csv("orders.csv")
    targets = ["targets", "orders.csv", "--on", "customer_id", "--time", "ordered", "--horizon", "60d"]
    printed = command(*targets, "--type", "ordered=date", "--out", "rows.csv")[1]
    assert "--type orders.ordered=date" in printed
    related = ["--related", "orders.csv", "--related", "products.csv"]
    assert command("train", "customers.csv", *QUICK, *BY_HAND, *related, "--type", "orders.ordered=date")[0] == 0
    assert command("predict", "run", "new_customers.csv", *related)[1] == (shop / "expected.csv").read_text()
