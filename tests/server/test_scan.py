"""The scan job, which runs in a process of its own."""

from pathlib import Path

import pytest

from memobs.core.errors import MemobsError
from memobs.files import config_file
from memobs.server.jobs import scan
from memobs.store import Measure
from tests.support.explaining import write


def jobs(toml):
    Path("memobs.toml").write_text(f"[scan]\n{toml}")
    return scan.jobs(config_file.load())


def test_it_finds_what_is_new(any_store):
    Path("prompt.txt").write_text("Always offer the loyalty plan before closing a ticket.")
    (job,) = jobs('prompt = "prompt.txt"')
    write(0, "ADD", "m1", "Always offer the loyalty plan before closing a ticket")
    job.run(any_store.db)
    assert any_store.totals().of(Measure.JUNK) == 1


def test_it_can_be_turned_off_and_refuses_a_bad_judge_at_the_start():
    assert jobs("enabled = false") == []
    with pytest.raises(MemobsError, match="has no endpoint"):
        jobs('judge = "gpt"')


def test_with_a_model_that_will_not_load_it_fails_and_still_finds_junk(store, local_models):
    Path("empty").mkdir()
    (job,) = jobs('embedding_model = "empty"')
    for minute, text in enumerate(["Likes tea", "Likes jazz", "N/A"]):
        write(minute, "ADD", f"m{minute}", text)
    with pytest.raises(MemobsError, match="cannot load the model"):
        job.run(store.db)
    assert store.totals().of(Measure.JUNK) == 1
