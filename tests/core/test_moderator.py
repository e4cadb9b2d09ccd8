import json

import pytest

from ghirbal import GhirbalError, Moderator, Post, Settings
from ghirbal.errors import ModelUnavailableError
from ghirbal.schema import Flag, Source

FILLER = " ".join(f"the train number {number} is on time" for number in range(300))


def test_decisions_come_in_order_and_carry_no_text(moderator_with):
    decisions = moderator_with().moderate(["so calm", Post("so rude", 7), "so vile", "a bigot"])
    assert [(each.post_id, each.action, each.reasons) for each in decisions] == [
        ("1", "allow", []),
        ("7", "review", ["offensive_above_review"]),
        ("3", "remove", ["offensive_above_remove"]),
        ("4", "review", ["hate_above_review", "offensive_above_review"]),
    ]
    assert json.loads(decisions[3].to_json())["labels"] == {
        "offensive": True,
        "hate": True,
        "category": "religion",
    }
    assert b"bigot" not in decisions[3].to_json()


def test_hate_sorts_before_offence(moderator_with):
    posts = [Post("vile"), Post("bigot"), Post("rude")]
    flags = list(map(Flag.of, moderator_with().moderate(posts), posts))
    assert [flag.text for flag in sorted(flags, key=lambda flag: -flag.priority)] == [
        "bigot",
        "vile",
        "rude",
    ]


@pytest.mark.parametrize("text", [None, "", " \n\u200b", "https://example.com/photo"])
def test_a_post_without_text_is_allowed_unscored(moderator_with, text):
    [decision] = moderator_with().moderate([Post(text)])
    assert (decision.action, decision.reasons, decision.scores, decision.labels) == (
        "allow",
        ["no_text"],
        None,
        None,
    )


@pytest.mark.parametrize("text", ["calm " * 21, "ﷺ " * 30])
def test_a_post_over_the_limit_goes_to_review(moderator_with, text):
    [decision] = moderator_with(max_text_chars=100).moderate([text])
    assert (decision.action, decision.reasons, decision.scores) == ("review", ["text_too_long"], None)


@pytest.mark.parametrize("layout", ["rude {0}", "{0} rude {0}", "{0} rude"])
def test_no_amount_of_padding_hides_an_offensive_window(moderator_with, layout):
    assert moderator_with().moderate([layout.format(FILLER)])[0].action == "review"


def test_a_faint_signal_counts_for_less_among_many_windows(moderator_with):
    assert [each.action for each in moderator_with().moderate(["edgy", f"edgy {FILLER}"])] == [
        "review",
        "allow",
    ]


def test_each_language_of_a_post_goes_to_its_own_route(moderator_with, word_scorer):
    arabic, other = word_scorer("arabic"), word_scorer("other")
    routes = {"arabic": "arabic", "tunisian": "arabic", "multilingual": "other"}
    moderator = moderator_with(scorers={"arabic": arabic, "other": other}, routes=routes)
    [decision] = moderator.moderate(["thank you all for coming to the meeting today انت وقح"])
    assert [text for text, _ in arabic.seen] == ["انت وقح"]
    assert ("thank you all for coming to the meeting today", "en") in other.seen
    assert (decision.action, decision.language) == ("review", "en")


@pytest.mark.parametrize(
    "text",
    ["you are @very_rude", "@rude !", "hey &#64;rude", "hey @\x01rude", "http://you-are.rude", "\u202eedur"],
)
def test_abuse_in_a_name_a_link_or_reversed_text_is_read(moderator_with, text):
    assert moderator_with().moderate([text])[0].reasons == ["offensive_above_review"]


def test_the_name_replied_to_is_not_held_against_the_writer(moderator_with):
    assert moderator_with().moderate(["@very_rude thanks for that"])[0].action == "allow"


@pytest.mark.parametrize(
    ("text", "part"),
    [
        (
            "What a good day at the lake with my children, thanks for coming. ya3tik sa7a 5ouya",
            "ya3tik sa7a 5ouya",
        ),
        ("Сегодня вечером мы идём в театр يعطيك الصحه", "يعطيك الصحه"),
    ],
)
def test_a_few_words_in_another_language_reach_their_route(moderator_with, word_scorer, text, part):
    scorers = {"compact": word_scorer(), "ours": word_scorer("ours")}
    moderator_with(scorers=scorers, routes={"arabic": "ours", "tunisian": "ours"}).moderate([text])
    assert part in [text for text, _ in scorers["ours"].seen]


def test_copies_are_scored_once(moderator_with, word_scorer):
    scorer = word_scorer()
    decisions = moderator_with(scorers={"compact": scorer}).moderate(["so rude", "SO  RUDE"] * 20)
    assert len(scorer.seen) == 1
    assert len({each.post_id for each in decisions}) == 40


def test_a_post_that_breaks_the_model_is_isolated(moderator_with):
    decisions = moderator_with().moderate(["calm", "rude", "poison", "quiet", f"vile {FILLER} poison"])
    assert [each.action for each in decisions] == ["allow", "review", "review", "allow", "review"]
    assert ["model_failed" in each.reasons for each in decisions] == [False, False, True, False, True]


def test_a_broken_model_blames_no_post(moderator_with, word_scorer):
    scorer = word_scorer()
    moderator = moderator_with(scorers={"compact": scorer})
    scorer.broken = True
    with pytest.raises(ModelUnavailableError):
        moderator.moderate(["calm"])


def test_a_decision_id_changes_with_the_record_the_model_or_the_policy(moderator_with, word_scorer):
    def identify(moderator, text="calm", offset=1):
        return moderator.moderate([Post(text, "a", source=Source("posts", 0, offset, None))])[0].decision_id

    same = identify(moderator_with())
    others = [
        identify(moderator_with(), text="Calm"),
        identify(moderator_with(), offset=2),
        identify(moderator_with(policy='unsupported_language = "score"')),
        identify(moderator_with(scorers={"compact": word_scorer("newer")})),
    ]
    assert same.isalnum()
    assert same == identify(moderator_with())
    assert len({same, *others}) == 5


def test_a_missing_model_names_the_command_that_builds_it(tmp_path):
    with pytest.raises(GhirbalError, match="ghirbal train marbert"):
        Moderator(Settings(routes={"tunisian": "marbert"}, model_repository=tmp_path))


def test_a_bare_string_is_not_taken_for_a_list_of_letters(moderator_with):
    with pytest.raises(TypeError, match="list of posts"):
        moderator_with().moderate("hello")
