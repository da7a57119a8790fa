"""The overview's row on storage and steps."""

from helm.dashboards.panels import RATE, REQUEST_RATE, Panel, graph, timeline
from helm.dashboards.queries import Select

ENTRIES = Select().by("storage")
NO_STORAGE = "No `storage`"


def panels() -> list[Panel]:
    steps = Select().by("intent, outcome").count("steps_total")
    return [
        timeline(
            "Storage state",
            "By the last read. While an entry is away, requests that point into it wait.",
            "{{storage}}",
            f"{ENTRIES.gauge('min', 'storage_up')} + {ENTRIES.gauge('max', 'storage_up')}",
            {0: ("away", "red"), 1: ("away for some replicas", "orange"), 2: ("up", "green")},
        ).no_value(NO_STORAGE),
        graph(
            "Read from storage",
            "Bytes per second.",
            RATE,
            {"{{storage}}": ENTRIES.count("storage_bytes_total")},
        ).no_value(NO_STORAGE),
        graph(
            "Steps",
            "Runs as a step, by the step's intent. Under `each`, one for each item.",
            REQUEST_RATE,
            {"{{intent}} {{outcome}}": f"{steps} > 0"},
            stacked=True,
            width=24,
        ).no_value("No step has run"),
    ]
