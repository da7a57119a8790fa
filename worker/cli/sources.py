"""`sources`: data sources as people see them, with nothing left out."""

from typing import Annotated

from typer import Argument

from worker.app.project import Project
from worker.cli.arguments import run_async
from worker.cli.options import AsJson, ConfigPath
from worker.cli.terminal import plain, print_json, show
from worker.sources.registry import DataSource


def command(
    name: Annotated[str | None, Argument(help="A source whose items to show.")] = None,
    config: ConfigPath = None,
    as_json: AsJson = False,
) -> None:
    """List the data sources, or show every item of one and mark those hidden from agents."""
    project = Project.from_config(config)
    chosen = list(project.sources) if name is None else [project.sources.resolve(name)]
    if not all(source.loaded for source in chosen):
        run_async(project.load_sources())
    if name is None:
        _show_sources(chosen, project.sources.agents_may_read, as_json)
    else:
        _show_items(chosen[0], project.sources.agents_may_read, as_json)


def _show_sources(chosen: list[DataSource], agents_may_read: bool, as_json: bool) -> None:
    rows = []
    for source in chosen:
        count = len(source.items.everything)
        hidden = count - len(source.items.visible) if agents_may_read else count
        row = {"name": source.name, "origin": source.origin, "items": count, "hidden": hidden}
        rows.append(row)
    if as_json:
        print_json(rows, indent=2)
        return
    line = "{name}: {items} items, {hidden} hidden from agents, from {origin}"
    text = "\n".join(map(line.format_map, rows)) or "There are no data sources."
    show(text)


def _show_items(source: DataSource, agents_may_read: bool, as_json: bool) -> None:
    items = source.items.everything
    visible = source.items.visible if agents_may_read else {}
    if as_json:
        print_json([{"id": id, "label": items[id], "hidden": id not in visible} for id in items])
        return
    width = min(40, max(map(len, items), default=0))
    lines = [
        f"{id:<{width}}  {' '.join(label.split())}{'' if id in visible else '  (hidden)'}"
        for id, label in items.items()
    ]
    print(plain("\n".join(lines)).plain)  # Rich takes seconds to lay out a long list
