"""The words that a link or a tag spells, which a reader can see although they are no part of the sentence."""

import re
from urllib.parse import unquote

LINK = re.compile(r"https?://([\w./?=&%#~:+-]+)", re.ASCII)
HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")

_WHOLE_LINK = re.compile(r"https?://([^\s\"')]+)")
_SITE = re.compile(r"(?:www\.)?[a-z0-9]+\.(?:[a-z]+/(?=.)|(?:com|net|org|[a-z]{2})\b)")
_SHORTENED = re.compile(r"t\.co/[A-Za-z0-9]{0,10}\.*")
_RUN = re.compile(r"[^\W_]+")
# Not an id: one case, or capitalised words joined, with no more digits than Arabizi has.
_SPELT = re.compile(
    r"[A-Za-z]*+[^\x00-\x7f]\w*|[A-Z]+|[a-z]*+(?:[A-Z][a-z]{2,}+)*|(?:[a-z]*+[23579]){1,2}[a-z]{2,}"
)
_COLOUR = re.compile(r"#[0-9a-f]{3,8}\b", re.IGNORECASE)
# The vocabulary of addresses, tags and styles. Any other word in them is read.
_TECHNICAL = frozenset(
    """www t c co v youtube com net org html htm php aspx index status watch wiki tags
    id ref utm source medium campaign amp
    jpg jpeg png gif webp photo image images video post posts p a b i u s h div span br hr li ul ol dl dd dt
    tr td th table tbody thead pre code em strong del ins strike sub sup small big mark wbr center details
    summary img font size color colour url email list spoiler href src alt title class style rel target
    blank nofollow noopener noreferrer ugc translate no dir ltr rtl auto lang ar en fr card mention hashtag
    tag invisible ellipsis data width height align left right justify text background weight family face bold
    italic normal decoration underline none margin padding rgb arial tahoma verdana helvetica sans serif
    red green blue black white gray grey yellow orange purple""".split()  # noqa: SIM905
)


def link_words(address: str) -> list[str]:
    """Nothing for an ordinary link, which has a site's name and at most one word more."""
    if _SHORTENED.fullmatch(address):
        return []
    site = _SITE.match(address)
    if site and len(_words(address[site.end() :])) < 2:
        return []
    return _words(address)


def tag_words(inside: str) -> list[str]:
    linked = [word for address in _WHOLE_LINK.findall(inside) for word in link_words(address)]
    return linked + _words(_COLOUR.sub(" ", _WHOLE_LINK.sub(" ", inside)))


def _words(text: str) -> list[str]:
    runs = [run for run in _RUN.findall(unquote(text)) if _SPELT.fullmatch(run)]
    return [word for word in HUMP.sub(" ", " ".join(runs)).split() if word.lower() not in _TECHNICAL]
