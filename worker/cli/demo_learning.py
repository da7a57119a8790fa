"""The demo's last scene: an intent learns from cases, on a copy of the example intents."""

from worker.app import learning
from worker.app.runtime import Runtime
from worker.app.settings import Settings
from worker.catalog.files import FileCatalog
from worker.cli.learn import Terminal
from worker.cli.terminal import show, show_indented
from worker.errors import WorkerError
from worker.evaluation.learn import wording
from worker.evaluation.learn.course import Options

INTENT = "Support.Route"
TICKET = "You have taken the payment for my order twice. Please refund one."
_KEY = "learn: {specialist: {max_error: 10%}}"


async def teach_the_example(settings: Settings) -> None:
    """Writes version 2 of the intent and its .learned file into the catalog's folder."""
    folder = settings.catalog.path / "support"
    # The running worker ignores a hidden folder, and so never meets the intent without its file.
    (draft := folder / ".draft").mkdir()
    first = (folder / "route.intent.yaml").read_text("utf-8")
    second = f"{first.replace('version: 1', 'version: 2')}{_KEY}\n"
    (draft / "route-2.intent.yaml").write_text(second, "utf-8")
    show(f"Version 2 of {INTENT} adds one line, and `learn` reads model-labelled tickets:")
    show_indented(_KEY, "italic")
    runtime = Runtime(settings, catalog=FileCatalog(draft))
    sources, options = learning.Sources([folder / "tickets.csv"]), Options(draft)
    intent = learning.learner(runtime, INTENT, "2")
    report = await learning.learn(runtime, intent, sources, options, Terminal())
    if report.refusal:
        raise WorkerError(f"The demo failed: {report.refusal}")
    show_indented(next(wording.blocks(report)).text)
    for name in ("route-2.learned", "route-2.intent.yaml"):
        (draft / name).replace(folder / name)
