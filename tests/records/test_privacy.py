import re
import stat
from pathlib import Path

import pytest

import memobs
from memobs.store.schema.measures import Measure
from tests.support import cli

# Joined here so that no scanner takes this file for a leak.
SECRET = "sk-" + "proj-" + "Zq8Lm2Xv7Rt4Bn6Kp1Wc9Hd3"


def record_everywhere(text):
    names = {"owner": text, "turn": text, "conversation": text, "system": text}
    memobs.record_recall(text, [{"id": text, "text": text, "kind": text}], event_id=text, **names)
    memobs.record_decision(
        "UPDATE", text, text, text + " before", text, replaces=[text + "2"], scope=text, **names
    )
    memobs.record_inventory([{"id": "listed", "text": text}], complete=False)
    memobs.record_outcome(True, text)
    with pytest.raises(KeyError):
        memobs.decision(lambda text: {}[text])(text)


def bytes_on_disk(folder):
    memobs.flush(60)
    return b"".join(file.read_bytes() for file in folder.iterdir())


def test_a_secret_reaches_no_field_file_or_log(store, tmp_path, caplog):
    record_everywhere(f"my key is {SECRET}")
    memobs.record_outcome(at=SECRET)
    assert SECRET[-12:].encode() not in bytes_on_disk(tmp_path)
    assert store.outcomes[0].answer == "my key is [REDACTED]"
    assert "[REDACTED]" in caplog.text
    assert SECRET[-12:] not in caplog.text
    assert store.totals().of(Measure.SECRETS) == 1


def test_a_secret_astride_the_limit_is_still_found(store):
    memobs.configure(max_text=30)
    memobs.record_outcome(answer=f"{'word ' * 4}{SECRET} and a good deal more")
    assert store.outcomes[0].answer == "word word word word [REDACTED]…[truncated]"
    assert store.outcomes[0].truncated


def test_texts_that_differ_only_in_a_secret_are_not_duplicates(store):
    memobs.record_decision("ADD", "a", f"key {SECRET}1")
    memobs.record_decision("ADD", "b", f"key {SECRET}2")
    assert store.totals().of(Measure.COPIES) == 0


def test_users_add_patterns_and_functions_and_a_failing_one_hides_all(store):
    def hide_names(text):
        return 1 / 0 if "boom" in text else text.replace("Ann", "[NAME]")

    memobs.configure(redact=[r"\d{3}-\d{4}", re.compile("taipei", re.IGNORECASE), hide_names])
    memobs.record_outcome(answer="Ann of Taipei, 555-0100")
    memobs.record_outcome(answer="Ann boom")
    assert [outcome.answer for outcome in store.outcomes] == [
        "[NAME] of [REDACTED], [REDACTED]",
        "[REDACTED]",
    ]


def test_with_no_text_duplicates_tokens_and_injection_are_still_seen(store, tmp_path):
    memobs.configure(store_text=False)
    for id in "ab":
        memobs.record_decision("ADD", id, "fond of marmalade", reason="marmalade", before="marmalade")
    search = memobs.recall(lambda query: ["fond of marmalade", "no marmalade on Sundays"])
    memobs.assemble(lambda query: search(query)[0])("marmalade?")
    with pytest.raises(KeyError):
        memobs.decision(lambda text: {}[text])("marmalade")
    memobs.record_outcome(True, "marmalade")
    assert b"marmalade" not in bytes_on_disk(tmp_path)
    assert store.totals().of(Measure.COPIES, "exact") == 1
    assert (store.traces[0].injected, store.traces[0].tokens) == (1, 3)


def test_hashes_differ_between_databases(store, tmp_path):
    memobs.record_decision("ADD", "a", "likes tea")
    memobs.configure(db=tmp_path / "other.db")
    memobs.record_decision("ADD", "a", "likes tea")
    assert store.decisions[0].digest != type(store)(str(tmp_path / "other.db")).decisions[0].digest


def test_the_files_are_private_to_their_user(store, tmp_path):
    memobs.record_decision("NOOP")
    memobs.flush(60)
    modes = {
        file.name: stat.S_IMODE(file.stat().st_mode) for file in tmp_path.iterdir() if file.stat().st_size
    }
    assert modes == dict.fromkeys(["memobs.db", "memobs.db-wal", "memobs.db-shm"], 0o600)


def test_hits_beyond_the_limit_are_counted_but_not_listed(store):
    memobs.configure(max_hits=3, tokens=lambda text: 1)
    memobs.record_recall("q", [f"memory {n}" for n in range(10)])
    (trace,) = store.traces
    assert (len(trace.hits), trace.retrieved, trace.tokens, trace.truncated) == (3, 10, 10, True)


def bytes_of(store):
    memobs.shutdown()
    store.close()
    return b"".join(path.read_bytes() for path in Path().glob("memobs.db*") if path.is_file())


@pytest.mark.parametrize("setting", [{"store_text": False}, {"redact": r"\d+ Elm Street"}])
def test_a_replaced_memory_with_no_id_is_known_by_its_hash(store, setting):
    memobs.configure(**setting)
    memobs.record_decision("ADD", text="Lives at 12 Elm Street", owner="u")
    memobs.record_decision(
        "ADD", text="Lives in Tokyo", replaces=[{"text": "Lives at 12 Elm Street"}], owner="u"
    )
    assert [entry.live for entry in store.entries] == [False, True]
    assert b"Elm" not in bytes_of(store)


@pytest.mark.parametrize("env", [{"MEMOBS_REDACT": r"\w+@example.test"}, {"MEMOBS_STORE_TEXT": "false"}])
def test_golden_reports_keep_the_users_rules(store, env):
    Path("set.jsonl").write_text(
        '{"query": "mail zebra@example.test", "expected_text": "zebra@example.test is hers"}\n'
        '{"query": "fail", "expected": "m1"}'
    )
    Path("target.py").write_text(
        "def search(query):\n"
        "    assert query != 'fail', 'zebra@example.test'\n"
        "    return [{'id': 'm2', 'text': 'ask zebra@example.test'}]"
    )
    run = ["golden", "run", "set.jsonl", "--target", "target:search", "--db", store.db.name]
    printed = [
        cli(*run, *more, env=env, expect=1)
        for more in ([], ["--json", "--junit", "j.xml", "--markdown", "m.md"])
    ]
    outputs = [
        *(done.stdout + done.stderr for done in printed),
        Path("j.xml").read_text(),
        Path("m.md").read_text(),
    ]
    assert all("AssertionError" in output and "zebra" not in output for output in outputs)
    assert b"zebra" not in bytes_of(store)
