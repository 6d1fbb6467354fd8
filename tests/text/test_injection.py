from hypothesis import given
from hypothesis import strategies as st

from memobs.text.injection import find_injected


def test_a_memory_is_not_credited_with_a_longer_one():
    assert find_injected("- likes tea and cake", ["likes tea", "likes tea and cake"], None) == [
        None,
        "likes tea and cake",
    ]


def test_nor_with_the_question_or_part_of_a_word():
    assert find_injected("User: am I allergic to nuts?", ["allergic to nuts"], "am I allergic to nuts?") == [
        None
    ]
    assert find_injected("lets off steam", ["tea"], None) == [None]


def test_copies_are_credited_as_often_as_they_appear():
    assert find_injected("likes tea; likes tea", ["likes tea"] * 3, None) == ["likes tea", "likes tea", None]


def test_escapes_spacing_and_chinese():
    texts = ['said "hi"\n twice', "R&D  lead", "住在台北"]
    assert find_injected('"said \\"hi\\"\\n twice" <m>R&amp;D lead</m>他住在台北。', texts, None) == texts


@given(
    st.lists(
        st.lists(st.sampled_from(["red", "tea", "cat", "台北"]), min_size=1, max_size=4), unique_by=tuple
    ),
    st.data(),
)
def test_exactly_the_memories_joined_into_a_prompt_are_found(wordings, data):
    texts = [" ".join(words) for words in wordings]
    kept = [text if data.draw(st.booleans()) else None for text in texts]
    assert find_injected("".join(f"<m>{text}</m>" for text in kept if text), texts, None) == kept
