"""Options and arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

WHEN = "A time with its zone, or how long ago: 2h."
_CONFIG_HELP = "The configuration. Default: $INTENT_WORKER_CONFIG, else config/worker.yaml."
ConfigPath = Annotated[Path | None, Option("--config", "-c", help=_CONFIG_HELP, show_default=False)]
Name = Annotated[str, Argument(metavar="NAME", help="An intent, or NAME@VERSION.")]
Text = Annotated[str | None, Argument(metavar="TEXT", help="The input; - reads standard input.")]
Attach = Annotated[
    list[str] | None,
    Option(metavar="FILE", help="A PDF, image or text file, or its URL. Repeatable."),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON, also at a terminal.")]
JsonInput = Annotated[
    bool,
    Option(
        "--json-input", help="TEXT is JSON. Implied where the intent's input cannot be a string."
    ),
]
