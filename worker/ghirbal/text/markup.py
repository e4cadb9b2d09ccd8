"""A post as a site would show it, whether it is written in HTML, BBCode or Markdown.

Nobody says which of them a site renders, and a plain-text site renders none. So the words inside tags are
returned too, to be read apart.

Markdown is parsed by pulldown-cmark. Tags are only matched, never built into a tree: HTML parsers (lexbor,
html.parser) take quadratic time on nested or unclosed tags, and drop words that a plain-text site shows.
"""

import re
from functools import partial

import pyromark

from ghirbal.text.quotations import BLOCK_END, BLOCK_START

_HTML_TAG = re.compile(r"<(/?)([a-z][a-z0-9-]*+)([\s/][^<>]*+)?>", re.IGNORECASE | re.ASCII)
_BBCODE_TAG = re.compile(r"\[(/?)([a-z][a-z0-9]*+|\*)([\s=][^\[\]]*+)?\]", re.IGNORECASE | re.ASCII)
_COMMENT = re.compile(r"<!--([^<>]*)-->")
_QUOTE_TAGS = frozenset({"blockquote", "q", "quote"})
# The tags that start a new line or cell. Any other may stand in the middle of a word.
_BLOCK_TAGS = re.compile(
    r"p|div|br|hr|h[1-6]|[uod]l|li|d[dt]|t[rdh]|table|pre|center|list|\*|details|summary"
)
# Tags that count although they are never closed: the commonest, and any with an attribute's value.
_OPEN_TAG = re.compile(
    r"<(?:[biusp]|br|hr|li|wbr|em|strong|span|div)>|\[(?:\*|br|hr)\]|.*(?:/>|\w=)", re.I | re.S
)

_SPOILER = re.compile(r"\|\|(?! [^|]* \|)([^|]++)\|\||>!([^<>]+)!<")
_QUOTE_LINE = re.compile(r"^ {0,3}+(?:> ?)++(?![_.]|\w<)(?=[\w@#*\"«“]|(?<= )[^\s<])(.*)", re.MULTILINE)
# Parsed as one line that starts with a word, a post has no lists, rules or headings, whose marks do no harm.
_LINE_START = b"x "
_ONE_LINE = bytes.maketrans(b"\n\r\0", b"   ")
_MARK_WIDTHS = {"Emphasis": 1, "Strong": 2}

Span = tuple[int, int]


def may_have_markup(text: str) -> bool:
    """Nearly every post stops here, and `in` is several times quicker than a pattern."""
    return ">" in text or "]" in text or "*" in text or "|" in text or "~" in text or "`" in text


def render(text: str) -> tuple[str, list[str], str]:
    """The text shown, with its quote blocks marked; what was inside its tags; and a second reading, if any."""
    hidden: list[str] = []
    if ">" in text:
        hidden += _COMMENT.findall(text)
        text = _without_tags(_HTML_TAG, _COMMENT.sub("", text), hidden)
    if "]" in text:
        text = _without_tags(_BBCODE_TAG, text, hidden)
    if "||" in text or ">!" in text:
        text = _SPOILER.sub(r"\1\2", text)
    if ">" in text:
        text = _QUOTE_LINE.sub(rf"{BLOCK_START}\1{BLOCK_END}", text)
    if "](" in text or text.count("*") > 1 or text.count("`") > 1 or text.count("~") > 1:
        return _render_markdown(text, hidden)
    return text, hidden, ""


def _without_tags(pattern: re.Pattern[str], text: str, hidden: list[str]) -> str:
    closed = {name.lower() for slash, name, _ in pattern.findall(text) if slash}
    return pattern.sub(partial(_shown_for_tag, closed, hidden), text)


def _shown_for_tag(closed: set[str], hidden: list[str], tag: re.Match[str]) -> str:
    slash, name, attributes = tag[1], tag[2].lower(), tag[3] or ""
    if name not in closed and not _OPEN_TAG.match(tag[0]):
        return tag[0]  # Words in brackets: <i hate you>, [sic].
    if name in _QUOTE_TAGS:
        hidden.append(attributes)
        return f"{BLOCK_END} " if slash else f" {BLOCK_START}"
    hidden.append(f"{name} {attributes}")
    return "\n" if _BLOCK_TAGS.fullmatch(name) else ""


def _render_markdown(text: str, hidden: list[str]) -> tuple[str, list[str], str]:
    """Cuts the marks out of the source, so that everything else stays exactly as it was written."""
    source = _LINE_START + text.encode()
    line = source.translate(_ONE_LINE).decode()
    marks: list[Span] = []
    masks: list[Span] = []
    shown_until = 0
    for event, span in pyromark.events_with_range(line, options=pyromark.Options.ENABLE_STRIKETHROUGH):
        start, end = span["start"], span["end"]
        match event:
            case {"Start": {"Link": _} | {"Image": _}}:
                end = start + (2 if source.startswith(b"!", start) else 1)
                marks.append((start, end))
            case {"End": "Link" | "Image"}:
                marks.append((shown_until, end))
                hidden.append(source[shown_until:end].decode())
            case {"End": "Emphasis" | "Strong" | "Strikethrough" as kind} | {"Code": kind}:
                marked = source[start:end]
                is_stars = marked.startswith((b"*", b"_"))
                width = _MARK_WIDTHS[str(kind)] if is_stars else len(marked) - len(marked.lstrip(marked[:1]))
                pair = [(start, start + width), (end - width, end)]
                (masks if _may_mask_letters(source, start, end, width) else marks).extend(pair)
        shown_until = end
    return _cut(source, marks), hidden, _cut(source, marks + masks) if masks else ""


def _may_mask_letters(source: bytes, start: int, end: int, width: int) -> bool:
    """Markdown finds emphasis in "f*ck this sh*t" too. Such marks stay, and the second reading is without."""
    before = source[max(start - 4, 0) : start].decode(errors="ignore")[-1:]
    return before.isalnum() and (width == 1 or source.find(b" ", start, end) >= 0)


def _cut(source: bytes, spans: list[Span]) -> str:
    kept, position = [], len(_LINE_START)
    for start, end in sorted(spans):
        kept.append(source[position:start])
        position = end
    return b"".join([*kept, source[position:]]).decode()
