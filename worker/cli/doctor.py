"""`doctor`: whether the real providers and brokers take what the worker would send."""

from collections import Counter
from typing import Annotated

from typer import Exit, Option

from worker.app.project import Project
from worker.cli.arguments import run_async
from worker.cli.options import AsJson, ConfigPath
from worker.cli.terminal import out, plain, print_json, tell
from worker.doctor.findings import Finding
from worker.formats.words import counted
from worker.observe import logs
from worker.observe.settings import LogSettings

_STYLES = {"ok": "green", "warn": "yellow", "fail": "bold red"}


def command(
    config: ConfigPath = None,
    intent: Annotated[
        list[str] | None, Option(metavar="GLOB", help="Only these intents. Repeatable.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Try each provider, model, intent, topic and permission, with a few small calls."""
    from worker.doctor.examination import examine  # Kafka's imports would slow other commands

    project = Project.from_config(config)
    logs.configure(LogSettings(level="error"))
    findings: list[Finding] = []

    def announce(calls: int) -> None:
        outside = ", outside the budgets" * bool(project.settings.budgets)
        tell(f"Making at most {counted(calls, 'small model call')}{outside}.")

    async def work() -> None:
        async for finding in examine(project, intent or (), announce):
            findings.append(finding)
            if not as_json:
                _show(finding)

    run_async(work())
    if as_json:
        print_json(findings, indent=2)
    counts = Counter(finding.status for finding in findings)
    tell(f"{counts['ok']} ok, {counted(counts['warn'], 'warning')}, {counts['fail']} failed.")
    raise Exit(1 if counts["fail"] else 0)


def _show(finding: Finding) -> None:
    said = " ".join(f"{finding.subject}: {finding.message} {finding.cure or ''}".split())
    out.print(plain(f"{finding.status:<5}", _STYLES[finding.status]) + plain(said), soft_wrap=True)
