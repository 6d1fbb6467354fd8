"""The examples and the documentation's snippets run, and its links lead somewhere."""

import json
import re
import shlex

import pytest

from tests.support import ROOT, cli, python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def snippets(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def test_the_example_with_own_functions(store):
    assert python(ROOT / "examples" / "own_functions.py").stdout == "I live in Taipei\n"
    assert [decision.op for decision in store.decisions] == ["ADD", "ADD", "NOOP"]
    assert [hit.injected for hit in store.traces[0].hits] == [True, False]


def test_the_readme_from_its_snippet_to_its_commands(store):
    assert python("-c", snippets(PAGES[0], "python")[0]).stderr == ""
    commands = re.findall(r"^\$ memobs (.*?) +#", "".join(snippets(PAGES[0], "console")), re.MULTILINE)
    shown = "".join(cli(*shlex.split(command)).stdout for command in commands if command != "serve")
    assert "Lives in Taipei" in shown
    assert json.loads(cli("status", "--json").stdout)["systems"][0]["entries"] == 1


@pytest.mark.parametrize("name", ["recording.md", "privacy.md", "segments.md"])
def test_snippets_run_without_a_warning(name):
    programs = snippets(ROOT / "docs" / name, "python")
    assert [python("-c", program).stderr for program in programs] == [""] * len(programs) != []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
