import pytest

from ghirbal import GhirbalError
from ghirbal.schema import LANGUAGES
from ghirbal_training.recipe import load_recipe


def test_a_dotted_key_changes_nothing_beside_it():
    before = load_recipe("compact").corpora
    after = load_recipe("compact", assignments=["corpora.osact5.weight=7"]).corpora
    assert after == before | {"osact5": before["osact5"].model_copy(update={"weight": 7})}


def test_a_whole_table_replaces_the_recipes():
    assignments = ["corpora={olid={}}", "corpora.osact5.most=9"]
    assert list(load_recipe("compact", assignments=assignments).corpora) == ["olid", "osact5"]


def test_an_assignment_without_a_value_is_refused():
    with pytest.raises(GhirbalError, match="--set takes"):
        load_recipe("compact", assignments=["epochs"])


def test_another_encoder_reads_every_language_and_is_whole_unless_told():
    assert load_recipe("compact").narrow
    named = 'encoder="another"'
    for recipe in (
        load_recipe("compact", {"encoder": "another"}),
        load_recipe("compact", assignments=[named]),
    ):
        assert (recipe.encoder_languages, recipe.narrow) == (LANGUAGES, None)
    told = load_recipe("compact", assignments=['encoder_languages=["fr"]', "narrow.inner_width=8", named])
    assert (told.encoder_languages, told.narrow.inner_width) == (("fr",), 8)


def test_narrowing_can_be_turned_off():
    assert load_recipe("compact", assignments=["narrow=false"]).narrow is None
