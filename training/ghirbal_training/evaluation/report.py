"""A quality report as one HTML file."""

from pathlib import Path
from typing import Any

from jinja2 import Environment


def as_html(report: dict[str, Any]) -> str:
    template = (Path(__file__).parent / "report.html").read_text(encoding="utf-8")
    return (
        Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
        .from_string(template)
        .render(report)
    )
