"""Renders templates in the moderator's language."""

import tomllib
from importlib.resources import files
from typing import Any

from babel import Locale
from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from ghirbal.console.display import decimals, direction, lines, visible
from ghirbal.console.problem import Problem
from ghirbal.console.records import harms
from ghirbal.schema import CATEGORIES

WORDING = {
    language: tomllib.loads((files(__package__) / "wording" / f"{language}.toml").read_text("utf-8"))
    for language in ("en", "ar")
}
COOKIE = "ghirbal_language"


def language_name(code: str, language: str) -> str:
    names = Locale(language).languages
    return WORDING[language]["language"].get(code) or names.get(code.partition("-")[0], code)


_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {
    "visible": visible,
    "direction": direction,
    "lines": lines,
    "harms": harms,
    "count": "{:,}".format,
}
_templates.globals |= {"CATEGORIES": CATEGORIES, "decimals": decimals, "language_name": language_name}


def render(request: Request, template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    language = _language(request)
    page = _templates.get_template(template).render(
        request=request,
        lang=language,
        other="en" if language == "ar" else "ar",
        t=WORDING[language],
        **values,
    )
    response = HTMLResponse(page, status)
    if "lang" in request.query_params:
        response.set_cookie(COOKIE, language, max_age=365 * 86_400, httponly=True)
    return response


def say(request: Request, problem: Problem) -> str:
    return WORDING[_language(request)]["problem"][problem.key].format(**problem.values)


def _language(request: Request) -> str:
    browser = request.headers.get("accept-language", "")[:2]
    wishes = (request.query_params.get("lang"), request.cookies.get(COOKIE), browser)
    return next((wish for wish in wishes if wish and wish in WORDING), "en")
