import pytest

from memobs.tasks.stages import stage_name, stage_named


@pytest.mark.parametrize(
    ("stored", "label"),
    [
        ("never_written", "not in the store"),
        ("not_retrieved", "not retrieved"),
        ("not_used", "injected"),
        ("misled", "misled"),
        ("made_up", "made up"),
        ("unknown", "unknown"),
    ],
)
def test_each_released_name_is_read_as_a_stage_and_stored_unchanged(stored, label):
    stage = stage_named(stored)
    assert (stage.label, stage_name(stage)) == (label, stored)
