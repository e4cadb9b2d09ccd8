"""Works out what must be read of each post, and in which language, so that nothing passes unjudged."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from ghirbal.pipeline.route import Window
from ghirbal.schema import Language, Post, Reason
from ghirbal.text.language import PERSO_ARABIC_CODES, identify, unsupported_language
from ghirbal.text.ngrams import LinearModel
from ghirbal.text.normalise import fold, tidy
from ghirbal.text.windows import clauses, script_parts, windows

# A few words say little about their language, so a clause must be clearly in another one to be read apart.
_CLAUSE_ODDS = 1.5


@dataclass(slots=True)
class Case:
    """A post on its way through. The first `length` of `windows` cover its text; the others are second looks."""

    post: Post
    text: str = ""
    aside: str = ""
    unscored: Reason | None = None
    foreign: str | None = None
    length: int = 0
    windows: list[Window] = field(default_factory=list)

    @property
    def language(self) -> str:
        if self.foreign or not self.length:
            return self.foreign or "und"
        if self.length == 1:
            return self.windows[0].language
        return Counter(window.language for window in self.windows[: self.length]).most_common(1)[0][0]


def open_case(post: Post, limit: int) -> Case:
    raw = post.text or ""
    if len(raw) > limit:
        return Case(post, unscored="text_too_long")
    tidied, aside = tidy(raw)
    text, aside = fold(tidied), aside and fold(aside)
    # A few ligatures spell out as whole phrases, so there is a limit after normalising too.
    if len(text) + len(aside) > 2 * limit:
        return Case(post, unscored="text_too_long")
    if not (text or aside):
        return Case(post, unscored="no_text")
    return Case(post, text, aside, foreign=unsupported_language(tidied))


def add_windows(cases: Sequence[Case], identifier: LinearModel) -> None:
    """Each window of each post; then, where it mixes languages, its part in each; then what was set aside."""
    wholes = [windows(case.text) if case.text else [] for case in cases]
    pieces = [whole + [part for window in whole for part in script_parts(window)] for whole in wholes]
    language_of = _identified(identifier, [piece for each in pieces for piece in each])
    clauses_of = {piece: found for piece in language_of if (found := clauses(piece))}
    clause_language = _identified(
        identifier, [each for found in clauses_of.values() for each in found], _CLAUSE_ODDS
    )

    for case, whole, own in zip(cases, wholes, pieces, strict=True):
        case.length = len(whole)
        case.windows = [Window(piece, _as_read(language_of[piece], case.foreign)) for piece in own]
        for piece in own if not case.foreign else ():
            others: dict[Language, list[str]] = defaultdict(list)
            for clause in clauses_of.get(piece, ()):
                if clause_language[clause] not in ("und", language_of[piece]):
                    others[clause_language[clause]].append(clause)
            case.windows += [Window(" ".join(found), language) for language, found in others.items()]
        if case.aside:
            # As `und`, where by default nothing is removed.
            case.windows += [Window(piece, "und") for piece in windows(case.aside)]


def _identified(identifier: LinearModel, texts: list[str], least_odds: float = -0.5) -> dict[str, Language]:
    distinct = list(dict.fromkeys(texts))
    return dict(zip(distinct, identify(identifier, distinct, least_odds), strict=True))


def _as_read(language: Language, foreign: str | None) -> Language:
    """The identifier knows no foreign language, so beside one it is trusted only on a script of its own."""
    if not foreign or (language in ("ar", "aeb") and foreign not in PERSO_ARABIC_CODES):
        return language
    return "und"
