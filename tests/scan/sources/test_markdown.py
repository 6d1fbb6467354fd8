from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memobs import MemobsError
from memobs.core.events import Hit
from memobs.scan.sources import markdown, read_source

FOLDER = Path("notes")


def read(files):
    for name, content in files.items():
        (FOLDER / name).parent.mkdir(parents=True, exist_ok=True)
        (FOLDER / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    source = read_source(FOLDER)
    # What the contexts tell apart is tested with the clean-up lists.
    source.entries = [hit._replace(context=None) for hit in source.entries]
    return source


def texts(source):
    return {hit.id: hit.text for hit in source.entries}


def topic(body, description="A fact", more=""):
    return f"---\nname: fact\ndescription: {description}\n{more}---\n\n{body}\n"


def test_bullets_and_paragraphs_are_entries():
    page = (
        "---\ncreated: 2024-03-01\n---\n"
        "# Title\n\n- Tea\n  - green\n1. Jam\n\n<!-- a\nb -->\nTwo  \nlines\n\n"
        "```\n- code\n\n# more\n```\n\n• Pie\n-\xa0Figs\n\nHeading\n=======\n"
    )
    source = read({"a/b.md": page.replace("\n", "\r\n"), ".git/c.md": "Hidden", "d.txt": "Other"})

    assert texts(source) == {
        "a/b.md:6": "Tea\n- green",
        "a/b.md:8": "Jam",
        "a/b.md:12": "Two\nlines",
        "a/b.md:21": "Pie",
        "a/b.md:22": "Figs",
    }
    assert {(hit.owner, hit.created_at) for hit in source.entries} == {(None, "2024-03-01")}
    assert texts(read_source(FOLDER / "a/b.md"))["b.md:8"] == "Jam"


WORDS = st.text(st.characters(categories=["L", "N", "P", "S"], exclude_characters="<")).map("a{}z".format)


@given(st.lists(st.tuples(st.sampled_from(["- ", "* ", "1. ", "", "## "]), WORDS)))
def test_each_block_but_a_heading_is_read_back_with_its_line(blocks):
    source = read({"a.md": "".join(f"{marker}{text}\n\n" for marker, text in blocks)})

    assert texts(source) == {
        f"a.md:{2 * number + 1}": text for number, (marker, text) in enumerate(blocks) if marker != "## "
    }


def test_an_index_with_topic_files():
    source = read(
        {
            "MEMORY.md": "# Index\n- [Tea](./my%20tea.md) — drinks\n"
            "- [Jam](sub/jam.md#top)\n- [Gone](gone.md)\n"
            "- Prefers short answers\n<!-- - [Pie](pie.md) -->\n",
            "my tea.md": topic("Likes tea.\n\n- Green", more="metadata:\n  modified: 2024-03-01T10:00:00Z\n"),
            "pie.md": topic("Likes pie", "not: valid: YAML"),
            "sub/jam.md": topic("", "Likes jam"),
        }
    )

    assert source.entries == [
        Hit("MEMORY.md:5", "Prefers short answers", scope="MEMORY.md", kind="# Index"),
        Hit("my tea.md", "Likes tea.\n\n- Green", updated_at="2024-03-01T10:00:00Z"),
        Hit("pie.md", "Likes pie"),
        Hit("sub/jam.md", "Likes jam"),
    ]
    assert source.unreachable == {"pie.md": "no line of the index names it"}
    assert [("pie.md" in note, "gone.md" in note) for note in source.notes] == [(True, False), (False, True)]


LINK = "- [A](a.md)"


@pytest.mark.parametrize("filler", ["#\n" * 199, "# " + "é" * (25_000 - 3 - len(LINK)) + "\n"], ids=len)
def test_the_index_is_loaded_up_to_its_limits(filler):
    index = f"---\ntitle: Index\n---\n<!-- one\ntwo -->\n{filler}{LINK}\n- [B](b.md)\n- Late\n"
    source = read({"MEMORY.md": index, "a.md": topic("Tea"), "b.md": topic("Jam")})

    assert {texts(source)[id] for id in source.unreachable} == {"Jam", "Late"}
    assert "past the first 200 lines" in source.unreachable["b.md"]


def test_an_index_on_its_own_is_refused():
    read({"MEMORY.md": LINK, "a.md": topic("Tea")})
    with pytest.raises(MemobsError, match="scan its folder"):
        read_source(FOLDER / "MEMORY.md")


def test_openclaw_loses_the_middle_of_a_long_file():
    long = "".join(f"- {number:097}\n" for number in range(50))
    source = read(
        {"USER.md": long, "MEMORY.md": long, "memory/2024-03-01-trip.md": "Tea", "SOUL.md": "Be kind"}
    )

    assert source.kind == "OpenClaw memory"
    assert list(source.unreachable) == [f"USER.md:{line}" for line in range(31, 41)]
    daily = "memory/2024-03-01-trip.md"
    assert source.entries[-1] == Hit(f"{daily}:1", "Tea", scope=daily, created_at="2024-03-01")
    assert len(source.entries) == 101
    assert ["SOUL.md" in note for note in source.notes] == [True]


def test_hermes_splits_at_its_separator():
    source = read({"memories/MEMORY.md": "Tea\n\n- green\n§\nSee § 4\n", "memories/USER.md": "Ana\n\nTaipei"})

    assert texts(source) == {
        "memories/MEMORY.md:1": "Tea\n\n- green",
        "memories/MEMORY.md:5": "See § 4",
        "memories/USER.md:1": "Ana\n\nTaipei",
    }


def test_links_and_bad_files_are_named_and_the_rest_are_read():
    Path("outside").mkdir()
    Path("outside/private.md").write_text("Private")
    FOLDER.mkdir()
    (FOLDER / "file.md").symlink_to("../outside/private.md")
    (FOLDER / "folder").symlink_to("../outside")
    source = read({"good.md": "Tea", "old.md": b"a\n\xe9"})

    assert texts(source) == {"good.md:1": "Tea"}
    assert [cause.partition(": ")[0] for cause in source.skipped] == ["file.md", "folder", "old.md:2"]


def test_a_folder_with_no_markdown_or_too_many_files_is_refused(monkeypatch):
    with pytest.raises(MemobsError, match=r"has no \.md files; it has 'export\.json'"):
        read({"export.json": "[]"})
    monkeypatch.setattr(markdown, "MAX_FILES", 2)
    with pytest.raises(MemobsError, match="over the limit of 2 files"):
        read({"a.md": "Tea", "b.md": "Jam"})
