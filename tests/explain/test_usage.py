import pytest
from hypothesis import given
from hypothesis import strategies as st

from memobs.explain.story import estimate_use


@pytest.mark.parametrize(
    ("answer", "query", "texts", "used"),
    [
        ("Taipei.", "Where do I live?", ["The user lives in Taipei", "The user likes tea"], [True, False]),
        ("I do not know your home city.", "My home city?", ["Home city is Taipei"], [False]),
        ("No peanut sauce, then.", "Dinner?", ["Allergic to peanuts", "Allergic to cats"], [True, False]),
        ("You drink oolong tea.", "Drink?", ["Likes oolong tea", "Bought tea cups in Kyoto"], [True, False]),
        ("It cost 3.41.", "Price?", ["Cost 3.41", "Cost 4.10 last May"], [True, False]),
        ("你住在台北。", "我住在哪里？", ["住在台北", "喜欢北欧的咖啡"], [True, False]),
        ("Basque.", "Cuisine?", ["Cuisine is Basque"] * 5, [True] * 5),
    ],
)
def test_a_memory_is_used_if_the_answer_has_what_only_it_could_supply(answer, query, texts, used):
    assert [use.used for use in estimate_use(answer, query, texts)] == used


@given(st.text(), st.lists(st.text(), max_size=4))
def test_an_answer_that_only_repeats_the_query_uses_nothing(query, texts):
    assert [use.used for use in estimate_use(query, query, texts)] == [False] * len(texts)
