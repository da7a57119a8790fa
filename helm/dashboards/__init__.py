"""The Grafana dashboards as code. `python -m helm.dashboards` writes their JSON into the chart."""

import json
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from helm.dashboards.intent import intent_page
from helm.dashboards.overview import overview

FOLDER = Path(__file__).parents[1] / "intent-worker" / "dashboards"


def files() -> dict[str, str]:
    """The text of each file, by its name."""
    pages = {"overview.json": overview(), "intent.json": intent_page()}
    return {
        name: json.dumps(page, cls=JSONEncoder, indent=2, sort_keys=True) + "\n"
        for name, page in pages.items()
    }
