"""A report as one HTML page, which has no script and fetches nothing."""

from typing import Any

import jinja2

from worker.evaluation import wording
from worker.evaluation.report import Report
from worker.formats import words


def fill(template: str, **variables: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("worker.evaluation", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(words=words, **variables)


def render(report: Report) -> str:
    return fill("page.html.jinja", report=report, wording=wording)
