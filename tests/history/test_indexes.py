"""pandas tables whose keys or times are their index."""

import pandas as pd

import featwright as fw


def test_a_related_tables_named_index_is_a_column():
    orders = pd.DataFrame({"customer": [1, 1, 2], "day": [3, 5, 4]})
    rows, indexed = pd.DataFrame({"customer": [1, 2], "cutoff": [6, 4]}), orders.set_index("day")
    related = [fw.Related("orders", indexed, on="customer", time="day")]
    recipe = fw.Recipe([fw.Aggregate("orders", statistics="count")], time="cutoff", related=related).fit(rows)
    assert recipe.transform(rows, related={"orders": indexed})["orders_count"].tolist() == [2, 0]
