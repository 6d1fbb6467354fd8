import json

import pytest

import memobs
from memobs.health.doctor import file_system_of
from tests.support import cli


def problems(*arguments, **env):
    observations = json.loads(cli("doctor", "--json", *arguments, env=env, expect=1).stdout)["observations"]
    return " ".join(found["message"] for found in observations if found["verdict"] != "ok")


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        ({}, "memobs.db does not exist. It is made at the first event."),
        ({"MEMOBS_DISABLED": "1"}, "MEMOBS_DISABLED is set"),
        ({"MEMOBS_DB": "nowhere/m.db"}, "its folder does not exist"),
        ({"MEMOBS_MAX_TEXT": "lots"}, "MEMOBS_MAX_TEXT is not valid"),
        ({"MEMOBS_STORE_TXT": "0"}, "Did you mean MEMOBS_STORE_TEXT?"),
    ],
)
def test_it_names_the_cause_and_creates_nothing(tmp_path, env, expected):
    assert expected in problems(**env)
    assert list(tmp_path.iterdir()) == []


def test_it_tells_an_empty_database_from_unreadable_results_and_from_health(store):
    assert store.traces == []
    assert "None has been stored" in problems()
    memobs.decision(lambda text: True)("x")
    memobs.flush(60)
    assert "The result of 100% of writes is unknown" in problems()
    for _ in range(20):
        memobs.record_decision("NOOP")
    memobs.flush(60)
    assert "0 traces and 21 decisions" in cli("doctor").stdout


def test_the_file_system_is_that_of_the_nearest_mount(tmp_path):
    mounts = tmp_path / "mounts"
    mounts.write_text("/dev/sda / ext4 rw 0 0\nfs:/ /mnt/my\\040share nfs4 rw 0 0\n")
    assert [file_system_of(folder, mounts) for folder in ("/mnt/my share/app", "/mnt")] == ["nfs4", "ext4"]
