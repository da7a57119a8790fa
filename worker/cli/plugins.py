"""`plugins`: the configured plugins, or the manual of one."""

from typing import Annotated, Any

from typer import Argument

from worker.app.project import Project
from worker.cli.options import AsJson, ConfigPath
from worker.cli.terminal import out, plain, print_json, show, show_indented
from worker.errors import UnknownNameError, hint
from worker.extensions.host import Installed


def command(
    id: Annotated[str | None, Argument(help="A plugin whose manual to show.")] = None,
    config: ConfigPath = None,
    as_json: AsJson = False,
) -> None:
    """List the configured plugins, or show the manual of one."""
    installed = Project.from_config(config).host.plugins
    if id is not None:
        chosen = next((one for one in installed if one.plugin.id.lower() == id.lower()), None)
        if chosen is None:
            known = [one.plugin.id for one in installed]
            raise UnknownNameError(f"No configured plugin has the id '{id}'.{hint(id, known)}")
        facts, manual = _facts(chosen), chosen.plugin.manual()
        if as_json:
            print_json(facts | {"manual": manual}, indent=2)
        else:
            _show(facts)
            show(f"\n{manual.strip() or 'It has no manual.'}")
    elif as_json:
        print_json([_facts(one) for one in installed], indent=2)
    elif installed:
        for one in installed:
            _show(_facts(one))
    else:
        out.print("The configuration names no plugins.")


def _facts(installed: Installed) -> dict[str, Any]:
    plugin = installed.plugin
    return {
        "id": plugin.id,
        "version": str(plugin.version),
        "purpose": plugin.purpose,
        "category": plugin.category,
        "tags": list(plugin.tags),
        "tools": [
            {"name": tool.name, "summary": tool.summary, "schema": tool.schema.document}
            for tool in installed.tools
        ],
    }


def _show(facts: dict[str, Any]) -> None:
    labels = ", ".join(filter(None, (facts["category"], *facts["tags"])))
    title = plain(f"{facts['id']} {facts['version']}", "bold") + plain(f"  {labels}", "dim")
    out.print(title, soft_wrap=True)
    if facts["purpose"]:
        show_indented(facts["purpose"])
    for tool in facts["tools"]:
        show_indented(f"{tool['name']}: {tool['summary']}")
