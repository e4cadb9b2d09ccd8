"""Works out what must be read of each post, and in which language, so that nothing passes unjudged."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ghirbal.schema import Language, Post
from ghirbal.text.language import PERSO_ARABIC_CODES, identify, unsupported_language
from ghirbal.text.letters import as_written
from ghirbal.text.ngrams import LinearModel
from ghirbal.text.normalise import fold, tidy
from ghirbal.text.terms import Terms
from ghirbal.text.windows import clauses, script_parts, windows

# A few words say little about their language, so a clause must be clearly in another one to be read apart.
_CLAUSE_ODDS = 1.5


class Window(NamedTuple):
    """`written` is `text` with its Arabic words as the writer spelt them, if some model asks for that."""

    text: str
    language: Language
    written: str = ""


class NormalisedPost(NamedTuple):
    """`stripped` holds the words of links, tags and user names. `unquoted` is None if nothing is quoted.

    `unscored` is the reason why no model reads the post, or none can make sense of it.
    """

    post: Post
    text: str = ""
    stripped: str = ""
    unscored: str | None = None
    unsupported_language: str | None = None
    unquoted: str | None = None


class PreparedPost(NamedTuple):
    """`windows` starts with the `window_count` that cover the text. The others read parts of it again.

    Those in `unquoted_windows` are among them, and read the post without its quotations.
    """

    normalised: NormalisedPost
    language: str
    windows: list[Window]
    window_count: int
    unquoted_windows: Sequence[Window] = ()


def normalise_post(post: Post, max_chars: int) -> NormalisedPost:
    raw = post.text or ""
    if len(raw) > max_chars:
        return NormalisedPost(post, unscored="text_too_long")
    tidied, stripped, unquoted, unreadable = tidy(raw)
    text, stripped = fold(tidied), stripped and fold(stripped)
    # A few ligatures spell out as whole phrases, so there is a limit after normalising too.
    if len(text) + len(stripped) > 2 * max_chars:
        return NormalisedPost(post, unscored="text_too_long")
    if unreadable:
        return NormalisedPost(post, text, stripped, "unreadable_text", None, unquoted and fold(unquoted))
    if not (text or stripped):
        return NormalisedPost(post, unscored="no_text")
    return NormalisedPost(
        post, text, stripped, None, unsupported_language(tidied), unquoted and fold(unquoted)
    )


def prepare(
    posts: Sequence[NormalisedPost], identifier: LinearModel, allowed: Terms | None = None
) -> list[PreparedPost]:
    """The models never see an `allowed` phrase."""
    quoting = [place for place, post in enumerate(posts) if post.unquoted is not None]
    to_read = [*posts, *(posts[place]._replace(text=posts[place].unquoted or "") for place in quoting)]
    if allowed:
        masked = [
            it._replace(text=allowed.masked(it.text), stripped=allowed.masked(it.stripped)) for it in to_read
        ]
        pairs = zip(_with_windows(masked, identifier), to_read, strict=True)
        prepared = [each._replace(normalised=post) for each, post in pairs]
    else:
        prepared = _with_windows(to_read, identifier)
    for place, own in zip(quoting, prepared[len(posts) :], strict=True):
        whole = prepared[place]
        prepared[place] = whole._replace(windows=whole.windows + own.windows, unquoted_windows=own.windows)
    return prepared[: len(posts)]


def with_spellings(prepared: PreparedPost) -> PreparedPost:
    raw = prepared.normalised.post.text or ""
    # One call for all the windows, so that a long post's words are gathered once.
    written = as_written("\n".join(window.text for window in prepared.windows), raw).split("\n")
    spelt = {
        window: window._replace(written=text) for window, text in zip(prepared.windows, written, strict=False)
    }
    return prepared._replace(
        windows=[spelt[window] for window in prepared.windows],
        unquoted_windows=[spelt[window] for window in prepared.unquoted_windows],
    )


def _with_windows(posts: Sequence[NormalisedPost], identifier: LinearModel) -> list[PreparedPost]:
    """Each window of each post; then, where it mixes languages, its part in each; then what was stripped."""
    covering = [windows(post.text) if post.text else [] for post in posts]
    pieces = [whole + [part for window in whole for part in script_parts(window)] for whole in covering]
    language_of = _identified(identifier, [piece for each in pieces for piece in each])
    clauses_of = {piece: parts for piece in language_of if (parts := clauses(piece))}
    all_clauses = [clause for found in clauses_of.values() for clause in found]
    clause_language = _identified(identifier, all_clauses, _CLAUSE_ODDS)

    prepared = []
    for post, whole, own in zip(posts, covering, pieces, strict=True):
        unsupported = post.unsupported_language
        found = [Window(piece, _as_read(language_of[piece], unsupported)) for piece in own]
        for piece in own:
            if piece in clauses_of and not unsupported:
                found += _in_other_languages(clauses_of[piece], clause_language, language_of[piece])
        if post.stripped:
            # As `und`, where by default nothing is removed.
            found += [Window(piece, "und") for piece in windows(post.stripped)]
        prepared.append(PreparedPost(post, unsupported or _commonest(found[: len(whole)]), found, len(whole)))
    return prepared


def _identified(identifier: LinearModel, texts: list[str], least_odds: float = -0.5) -> dict[str, Language]:
    distinct = list(dict.fromkeys(texts))
    return dict(zip(distinct, identify(identifier, distinct, least_odds), strict=True))


def _in_other_languages(texts: list[str], language_of: dict[str, Language], main: Language) -> list[Window]:
    others: dict[Language, list[str]] = defaultdict(list)
    for text in texts:
        if language_of[text] not in ("und", main):
            others[language_of[text]].append(text)
    return [Window(" ".join(found), language) for language, found in others.items()]


def _as_read(language: Language, unsupported: str | None) -> Language:
    """The identifier knows no other languages, so beside one it is trusted only on a script of its own."""
    if not unsupported or (language in ("ar", "aeb") and unsupported not in PERSO_ARABIC_CODES):
        return language
    return "und"


def _commonest(covering: list[Window]) -> Language:
    if len(covering) < 2:
        return covering[0].language if covering else "und"
    return Counter(window.language for window in covering).most_common(1)[0][0]
