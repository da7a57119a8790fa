"""A report as one HTML page, which has no script and fetches nothing."""

from importlib.resources import files

import jinja2

from worker.evaluation import wording
from worker.evaluation.report import Report
from worker.formats import words


def render(report: Report) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    source = files("worker.evaluation").joinpath("page.html.jinja").read_text("utf-8")
    return environment.from_string(source).render(report=report, wording=wording, words=words)
