"""A user's own steps, saved and loaded."""

import pytest

import featwright as fw
from featwright.steps.base import CUSTOM_STEPS

TABLE = {"x": [1, 3]}


@pytest.fixture
def own_scale():
    class Scale(fw.ColumnStep):
        factor: float = 10

        def learn(self, x, table):
            return fw.Output(x * self.factor, "Multiplied.")

    yield Scale
    CUSTOM_STEPS.pop("Scale", None)


def test_a_step_may_have_the_name_of_a_built_in_one(own_scale, tmp_path):
    fw.Recipe([fw.Scale("x"), own_scale("x")]).fit(TABLE).save(tmp_path / "r.json")
    loaded = fw.load(tmp_path / "r.json")
    assert [type(step) for step in loaded.steps] == [fw.Scale, own_scale]
    assert loaded.fit_transform(TABLE)["x"].to_list() == [-10, 10]


@pytest.mark.parametrize("redefined", [False, True])
def test_a_recipe_runs_where_its_class_is_absent_or_takes_other_arguments(own_scale, tmp_path, redefined):
    own_scale("x").fit(TABLE).save(tmp_path / "r.json")
    del CUSTOM_STEPS["Scale"]
    if redefined:
        type("Scale", (fw.ColumnStep,), {})
    loaded = fw.load(tmp_path / "r.json")
    assert loaded.transform_row({"x": 2}) == {"x": 20}
    loaded.save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_text() == (tmp_path / "r.json").read_text()
    with pytest.raises(fw.ParameterError, match="define its step 'Scale'"):
        loaded.fit(TABLE)
