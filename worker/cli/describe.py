"""`describe`: one definition, with the exact prompt that it sends."""

from typing import Annotated, Any

from typer import Argument

from worker.app.project import Project
from worker.app.unconstrained import why_no_schema
from worker.cli.arguments import read_input, run_async, split_version
from worker.cli.options import AsJson, ConfigPath, JsonInput, Name
from worker.cli.terminal import out, plain, print_json, show
from worker.errors import WorkerError
from worker.formats import strictjson
from worker.providers.calls import Call, Turn


def command(
    name: Name,
    text: Annotated[str | None, Argument(help="An input to show in the prompt.")] = None,
    config: ConfigPath = None,
    json_input: JsonInput = False,
    as_json: AsJson = False,
) -> None:
    """Show one definition, with the exact prompt that it sends."""
    project = Project.from_config(config)
    snapshot = project.catalog.snapshot
    intent = snapshot.find(*split_version(name))
    if intent.shape.awaits_items:
        run_async(project.load_sources())  # its items are part of the prompt
    plan = project.preview(intent)
    vault = intent.redactor.vault(plan.lookalikes) if intent.redactor else None
    question = plan.definition.prompt or "{{ input }}"
    if text is not None:
        given = read_input(text, name, snapshot, json_input)
        try:
            question = intent.hidden_input(vault, given).turn if vault else intent.user_turn(given)
        except WorkerError:
            raise
        except Exception as error:
            raise WorkerError(f"The prompt fails on this input: {error}.") from None
    numbers = bool(vault and vault.placeholders.holds_number)
    prefix = plan.answer_format(plan.target, numbers=numbers).prefix
    messages = Call(prefix, (Turn("user", question),), 0).messages
    written = plan.definition.as_written()
    facts: dict[str, Any] = {
        "name": intent.name,
        "version": intent.version,
        "state": snapshot.state(intent),
        "source": intent.source,
        "fingerprint": intent.fingerprint,
        "provider": plan.target.upstream.name,
        "model": prefix.model,
        "params": prefix.params,
        "limits": plan.limits.model_dump(exclude_none=True),
    }
    if plan.thresholds:
        facts["thresholds"] = plan.thresholds
    no_schema = why_no_schema(plan, plan.target)
    if as_json:
        sent = {"definition": written, "messages": messages, "response_schema": prefix.schema}
        tools = {"tools": prefix.tools} if prefix.tools else {}
        print_json(facts | sent | {"no_schema_reason": no_schema} | tools, indent=2)
        return
    in_the_prompt = ("system", "instruction", "requirements", "examples", "prompt")
    rest = {key: value for key, value in written.items() if key not in (*facts, *in_the_prompt)}
    for key, value in (facts | rest).items():
        lines = value if key == "rules" else [value]
        for line in lines:
            shown = line if isinstance(line, str) else strictjson.dumps(line)
            out.print(plain(f"{key:<12} ", "bold") + plain(shown), soft_wrap=True)
    sections = [(message["role"], message["content"]) for message in messages]
    if intent.learn and intent.learn.nearest:
        chosen = f"Here come the {intent.learn.nearest} cases that are most like the input."
        sections.insert(-1, ("examples for each request", chosen))
    if prefix.schema:
        sections.append(("schema sent to the provider", strictjson.dumps(prefix.schema)))
    elif no_schema:
        sections.append(("no schema is sent to the provider", f"Because {no_schema}."))
    for tool in prefix.tools:
        sections.append((f"tool {tool.name}", f"{tool.summary}\n{strictjson.dumps(tool.schema)}"))
    for title, content in sections:
        show(f"\n[{title}]", "bold cyan")
        show(content)
