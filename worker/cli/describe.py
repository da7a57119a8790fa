"""`describe`: one definition, with the exact prompt that it sends, or with its steps."""

from contextlib import closing
from typing import Annotated, Any

from typer import Argument

from worker.app.project import Project
from worker.app.unconstrained import why_no_schema
from worker.catalog.intent import Intent
from worker.cli.arguments import read_question, run_async, split_version
from worker.cli.options import AsJson, Attach, ConfigPath, JsonInput, Name
from worker.cli.terminal import out, plain, print_json, show
from worker.documents.errors import AwayError
from worker.documents.storage import Storage
from worker.errors import WorkerError
from worker.formats import strictjson
from worker.providers.calls import Call, Turn
from worker.runtime import prompt
from worker.runtime.attached import NOTHING, Attached, attach, needs_of
from worker.runtime.fetching import Fetcher
from worker.runtime.plan import Outline, Plan
from worker.runtime.request import InvalidRequest, read_request
from worker.runtime.result import Stop
from worker.runtime.steps.plan import StepsPlan, versions_of
from worker.runtime.veil import Veil

_IN_SECTIONS = ("system", "instruction", "requirements", "examples", "prompt", "steps")
_Sections = list[tuple[str, str]]


def command(
    name: Name,
    text: Annotated[str | None, Argument(help="An input to show in the prompt.")] = None,
    config: ConfigPath = None,
    attach: Attach = None,
    json_input: JsonInput = False,
    as_json: AsJson = False,
) -> None:
    """Show one definition, with the exact prompt that it sends."""
    project = Project.from_config(config)
    snapshot = project.catalog.snapshot
    intent = snapshot.find(*split_version(name))
    if any(leaf.shape.awaits_items for leaf in intent.leaves):
        run_async(project.load_sources())  # its items are part of the prompt
    is_asked = text is not None or attach
    asked = read_question(text, attach, name, snapshot, json_input) if is_asked else None
    facts: dict[str, Any] = {
        "name": intent.name,
        "version": intent.version,
        "state": snapshot.state(intent),
        "source": intent.source,
        "fingerprint": intent.fingerprint,
    }
    plan: Outline
    if intent.steps:
        plan = StepsPlan(intent, project.scope, project.preview)
        more, sections = _of_steps(project, intent, plan, facts)
        if asked and attach:
            texts = _texts(run_async(_attached(project, intent, asked)))
            more["attachments"] = texts
            sections += [(source, "\n\n".join(pages)) for source, pages in texts.items()]
    else:
        plan = project.preview(intent)
        more, sections = _of_model(project, intent, plan, asked, facts)
    written = plan.definition.as_written()
    if as_json:
        print_json(facts | {"definition": written} | more, indent=2)
        return
    rest = {key: value for key, value in written.items() if key not in (*facts, *_IN_SECTIONS)}
    for key, value in (facts | rest).items():
        for line in value if key == "rules" else [value]:
            shown = line if isinstance(line, str) else strictjson.dumps(line)
            out.print(plain(f"{key:<12} ", "bold") + plain(shown), soft_wrap=True)
    for title, content in sections:
        show(f"\n[{title}]", "bold cyan")
        show(content)


def _of_steps(
    project: Project, intent: Intent, plan: StepsPlan, facts: dict[str, Any]
) -> tuple[dict[str, Any], _Sections]:
    facts["limits"] = plan.limits.model_dump(exclude_none=True)
    steps, sections = [], []
    for step, versions in zip(intent.steps.all, intent.links, strict=True):
        runs = [
            {
                "name": one.name,
                "version": one.version,
                "state": "pinned" if step.version else versions_of(intent, step).state(one),
                "model": None if one.steps else str(project.preview(one).target),
            }
            for one in versions
        ]
        written = {key: one.source for key, one in step.expressions.items()}
        steps.append(
            {"id": step.id, "runs": runs, **written, "attachments": step.takes_attachments}
        )
        lines = [
            f"{'runs':<6} {run['name']}@{run['version']} ({run['state']}), "
            + (f"on {run['model']}" if run["model"] else "in steps")
            for run in runs
        ]
        lines += [f"{key:<6} {source}" for key, source in written.items()]
        lines += ["It gets the request's attachments."] * step.takes_attachments
        sections.append((f"step {step.id}", "\n".join(lines)))
    sections.append(("prompts", "Each step sends that of its own intent, which `describe` shows."))
    return {"steps": steps}, sections


def _of_model(
    project: Project,
    intent: Intent,
    plan: Plan,
    asked: dict[str, Any] | None,
    facts: dict[str, Any],
) -> tuple[dict[str, Any], _Sections]:
    veil = Veil(intent.redactor.vault(plan.lookalikes)) if intent.redactor else None
    question, attached = plan.definition.prompt or "{{ input }}", NOTHING
    if asked:
        attached = run_async(_attached(project, intent, asked))
        question = _user_turn(intent, asked["input"], attached, veil)
    call_format = (
        veil.call_format(plan, False, plan.target) if veil else plan.answer_format(plan.target)
    )
    prefix = call_format.prefix
    messages = Call(prefix, (Turn("user", question),), 0).messages
    facts |= {"provider": plan.target.upstream.name, "model": prefix.model, "params": prefix.params}
    facts["limits"] = plan.limits.model_dump(exclude_none=True)
    if plan.thresholds:
        facts["thresholds"] = plan.thresholds
    no_schema = why_no_schema(plan, plan.target)
    more = {"messages": messages, "response_schema": prefix.schema, "no_schema_reason": no_schema}
    sections = [(message["role"], message["content"]) for message in messages]
    if intent.learn and intent.learn.nearest:
        chosen = f"Here come the {intent.learn.nearest} cases that are most like the input."
        sections.insert(-1, ("examples for each request", chosen))
    if attached.files:
        sections.append(("files sent as they are", ", ".join(f.media_type for f in attached.files)))
    if attached.searched:
        more["attachments"] = _texts(attached)
    if prefix.schema:
        sections.append(("schema sent to the provider", strictjson.dumps(prefix.schema)))
    elif no_schema:
        sections.append(("no schema is sent to the provider", f"Because {no_schema}."))
    for tool in prefix.tools:
        sections.append((f"tool {tool.name}", f"{tool.summary}\n{strictjson.dumps(tool.schema)}"))
    return more | ({"tools": prefix.tools} if prefix.tools else {}), sections


def _texts(attached: Attached) -> dict[str, tuple[str, ...]]:
    return {f"attachments/{n}": one.pages for n, one in enumerate(attached.documents) if one.pages}


async def _attached(project: Project, intent: Intent, asked: dict[str, Any]) -> Attached:
    request = read_request({"intent": intent.name, **asked}, "")
    try:
        if isinstance(request, InvalidRequest):
            raise request.stop
        if not request.attachments:
            return NOTHING
        fetcher = Fetcher(Storage(project.settings.storage))
        with closing(fetcher.parser):
            return attach(await fetcher.read_now(request.attachments, needs_of(intent)), intent)
    except (Stop, AwayError) as error:
        raise WorkerError(str(error)) from None


def _user_turn(intent: Intent, given: Any, attached: Attached, veil: Veil | None) -> str:
    try:
        if veil:
            return run_async(veil.question(intent, given, attached))
        return prompt.with_texts(intent.user_turn(given, bool(attached.documents)), attached.shown)
    except (Stop, WorkerError) as error:
        raise WorkerError(str(error)) from None
    except Exception as error:
        raise WorkerError(f"The prompt fails on this input: {error}.") from None
