"""A post is judged as a reader would see it: markup, links, quotations, encodings and pictures."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ghirbal.text.normalise import normalise, tidy

WRAPPERS = [
    "<p>{}</p>",
    '<div dir="rtl"><span style="color:#222222; font-weight: bold">{}</span><br/></div>',
    "[size=4][COLOR=black]{}[/COLOR][/size]",
    "**{}**",
    "~~{}~~",
    "`{}`",
    "||{}||",
    ">!{}!<",
    "[{}](https://example.com/photo)",
    '<a href="https://town.example/@lina" class="u-url mention" rel="nofollow">{}</a>',
]
sentences = st.lists(st.text("abcتونس", min_size=2, max_size=6), min_size=1, max_size=6).map(" ".join)
PIECES = [
    "<b>",
    "</b>",
    "<q>",
    "[i]",
    "[/i]",
    "![",
    "](",
    ")",
    "**",
    "||",
    "> ",
    *'<>[]*~`"\\\n\0 aب😂\ud83d',
]


def judge(moderator, text):
    [decision] = moderator.moderate([text])
    return decision.action, decision.reasons


def flag_letters(words):
    return words.translate({ord("a") + place: 0x1F1E6 + place for place in range(26)})


@given(sentences, st.sampled_from(WRAPPERS))
def test_a_wrapper_changes_nothing_that_is_read(text, wrapper):
    assert normalise(wrapper.format(text)) == normalise(text)
    assert not tidy(wrapper.format(text)).stripped.strip()


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join), st.integers(0, 80))
def test_no_tangle_of_markup_loses_a_word(tangle, at):
    text, stripped, *_ = tidy(f"{tangle[:at]} zorblat {tangle[at:]}")
    assert "zorblat" in text + stripped


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("mo<i>r</i>on", "moron"),
        ("mo<wbr>r<!-- -->o<made-up></made-up>n", "moron"),
        ("mo&lt;u&gt;r&lt;/u&gt;on", "moron"),
        ("mo<b>ron", "moron"),
        ("mo[u]r[/u]on", "moron"),
        ("mo**r**o||n||", "moron"),
        ("mo[r](#)on", "moron"),
        ("يا غ~~ب~~ي", "يا غبي"),
        ("<p>one</p><p>two<br>three</p>[list][*]four[*]five[/list]", "one two three four five"),
        ("you :clown_face: :poop:", "you 🤡 💩"),
        (flag_letters("you moron") + " 🇹🇳🇩🇿", "you moron 🇹 🇳 🇩 🇿"),
        (flag_letters("s h i t"), "shit"),
        ("🇹 🇳 🇹 🇳", "🇹 🇳 🇹 🇳"),
    ],
)
def test_a_post_is_read_as_it_is_shown(written, read):
    assert normalise(written) == read


@pytest.mark.parametrize(
    "text",
    [
        "i <3 you, and 2 < 3 > 1",
        "<i hate mondays> [sic] list[i] [one = two]",
        "f*ck this sh*t",
        "f**k this sh**t",
        "22 * 33 * 44 || so || on",
        "don`t, won`t",
        ">:( at 12:30:45 note:this:here",
        "- 1. first",
    ],
)
def test_plain_text_that_looks_like_markup_is_left_alone(text):
    assert normalise(text) == text


@pytest.mark.parametrize(
    "text",
    [
        '<img alt="so rude">',
        '<p class="rude">hello</p>',
        "<rude></rude> hello",
        "hello <!-- rude -->",
        "[color=rude]hello[/color]",
        "[quote so rude]hello[/quote]",
        '[hello](https://example.com "rude")',
        "r*u*de",
        "so r**ude and loud**",
        "http://you/are/rude",
        "http://rude",
        "https://example.com/YouAreRude",
        "https://example.com/?q=SO+RUDE",
        "https://example.com/%D8%A7%D9%86%D8%AA%20%D9%88%D9%82%D8%AD",
    ],
)
def test_words_that_some_site_would_show_are_read(moderator_with, text):
    assert judge(moderator_with(), text) == ("review", ["offensive_above_review"])


def test_markup_does_not_split_a_term(moderator_with):
    moderator = moderator_with('terms.review = ["snake oil"]')
    assert judge(moderator, "sn<b>ake</b> **oil**") == ("review", ["review_term"])


@pytest.mark.parametrize(
    "text",
    [
        'he wrote " so vile " to me',
        "كتب لي « vile » ساعدوني",
        "he wrote ” vile “ to me",
        "he wrote 'it's vile stuff' to me",
        "> so vile\n\nplease stop",
        "&gt; so vile\nplease stop",
        "<blockquote><p>so vile</p></blockquote><p>please stop</p>",
        "[quote=sam][quote]hello[/quote] so vile[/quote] please stop",
        '" so vile "',
        "> so vile",
    ],
)
def test_abuse_that_is_only_quoted_goes_to_review(moderator_with, text):
    assert judge(moderator_with(), text) == ("review", ["offensive_above_remove", "quoted_abuse"])


@pytest.mark.parametrize(
    "text",
    [
        '"hello" you vile man',
        "> hello\nso vile",
        'an open " vile mark',
        "it's vile isn't it",
        "\x02 so very vile \x03",
    ],
)
def test_a_quotation_does_not_excuse_the_writers_own_words(moderator_with, text):
    assert judge(moderator_with(), text) == ("remove", ["offensive_above_remove"])


@pytest.mark.parametrize("wrong", ["latin-1", "cp1252", "mac-roman"])
def test_mojibake_is_mended(wrong):
    assert normalise("انت وقح جدا".encode().decode(wrong)) == "انت وقح جدا"


@pytest.mark.parametrize(
    ("written", "read"),
    [("cp1256", "utf-8"), ("cp1256", "latin-1"), ("utf-16", "utf-8"), ("utf-8", "cp1256")],
)
@pytest.mark.parametrize("layout", ["{}", "<p>@someone_else {} https://example.com/a1b2c3d4e5f6</p>"])
def test_text_in_a_wrong_encoding_goes_to_review(moderator_with, written, read, layout):
    garbled = "صباح الخير يا جماعة".encode(written).decode(read, "replace")
    assert judge(moderator_with(), layout.format(garbled)) == ("review", ["unreadable_text"])


@pytest.mark.parametrize("text", ["good \ufffd morning", "\ud83d", "ouééééé", "« déjà l’été… »", "???"])
def test_a_stray_byte_or_an_accent_is_no_obstacle(moderator_with, text):
    assert judge(moderator_with(), text)[0] == "allow"
