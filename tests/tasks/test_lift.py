"""Golden sets as questions, and what memory adds to the answers."""

import json
import random
from pathlib import Path

import openpyxl

from memobs.store import TaskResult
from memobs.tasks.runs import lift_of
from tests.support import cli

APP = """
HELD = {"ana": [{"id": "1", "text": "Lives in Lisbon", "owner": "ana"}]}
def search(query, owner): return HELD.get(owner, [])
class Memory:
    def recall(self, query, owner, k): return search(query, owner)
    def list(self, owner): return search("", owner)
    def write(self, text, owner): open("touched", "w")
    def delete(self, id, owner): open("touched", "w")
def answer(question, memories):
    return "Four" if "2 + 2" in question else " ".join(memories) or "I do not know."
"""
SET = """query,owner,expected,expected_text,answer
Where do I live?,ana,,Lisbon,
What is my pet?,ana,,a cat,
What is 2 + 2?,bo,,,4
What is my PIN?,bo,,,
Which tea?,ana,m9,,
"""


def test_a_golden_set_is_asked_of_the_memory_as_it_is_with_and_without_it():
    Path("app.py").write_text(APP)
    Path("set.csv").write_text(SET)
    for memory, stages in (("app:search", {"unknown": 1}), ("app:Memory", {"never_written": 1})):
        run = ("eval", "run", "set.csv", "--memory", memory, "--answer", "app:answer", "--no-store", "--lift")
        report = json.loads(cli(*run, "--json").stdout)
        lift = report["lift"]
        assert (lift["with_memory"], lift["without_memory"], lift["value"], lift["n"]) == (0.75, 0.5, 0.25, 4)
        assert (report["stages"], lift["low"] < 0 < lift["extra_tokens"]) == (stages, True)
    assert "could be chance" in " ".join(cli(*run).stdout.split())
    assert not Path("touched").exists()


def test_a_set_is_read_from_the_sheet_and_the_columns_that_are_named():
    Path("app.py").write_text(APP)
    book = openpyxl.Workbook()
    for sheet, expected in ((book.active, "Paris"), (book.create_sheet("Moved"), "Lisbon")):
        sheet.append(["Asked", "owner", "expected_text"])
        sheet.append(["Where do I live?", "ana", expected])
    book.save("set.xlsx")
    named = ("set.xlsx", "--column", "query=Asked")
    run = ("eval", "run", *named, "--memory", "app:search", "--answer", "app:answer", "--no-store")
    assert "--sheet" in cli(*run, expect=2).stderr
    cli(*run, "--sheet", "Sheet", "--min-success", "1", expect=1)
    cli(*run, "--sheet", "Moved", "--min-success", "1")
    assert json.loads(cli("eval", "validate", *named, "--sheet", "Moved", "--json").stdout)["questions"] == 1


def test_the_interval_holds_the_true_lift_about_95_times_in_100():
    rng, blank = random.Random(0), dict.fromkeys(TaskResult._fields)

    def covers():
        draws = [rng.random() for _ in range(30)]
        sides = (
            [TaskResult(**blank | {"question_id": n, "passed": low < x < high}) for n, x in enumerate(draws)]
            for low, high in ((0.1, 0.8), (0, 0.5))
        )
        lift = lift_of(*sides)
        return lift.low <= 0.2 <= lift.high

    assert 0.92 <= sum(covers() for _ in range(500)) / 500 <= 0.98
