import pytest

from featwright.fitting.related import LinkedTable
from featwright.fitting.training_table import FitSettings, InMemoryTrainingTable
from featwright.history.tables import RelatedTables
from featwright.tables.frames import to_frame


@pytest.mark.parametrize("seed", range(5))
def test_memory_equals_brute_force(world_of, seed):
    world = world_of(seed)
    frame, related = to_frame(world.rows), world.related()
    tables = RelatedTables.of(related)
    linked = LinkedTable(related[0], InMemoryTrainingTable(frame, None, FitSettings()), tables, [])
    wanted = [linked.aggregation(how, value, **world.keywords(more)) for how, value, more in world.features]
    world.check(tables.attach(wanted, frame.columns, frame.rows))
