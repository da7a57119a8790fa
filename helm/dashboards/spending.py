"""The overview's rows on budgets, the store and batch jobs."""

from helm.dashboards.panels import COUNT, MONEY, REQUEST_RATE, Panel, graph, timeline
from helm.dashboards.queries import Select

ALL = Select()
# Every replica reports the whole of a budget, and one that is behind reports too little spent.
BUDGETS = ALL.by("namespace, job, budget")
NO_BUDGETS, NO_JOBS = "No budgets", "No provider has `batch`"


def _waiting(reason: str) -> dict[str, str]:
    return {"{{intent}}": ALL.by("intent").gauge("sum", "waiting", f'reason="{reason}"') + " > 0"}


def budgets() -> list[Panel]:
    return [
        graph(
            "Budget spent",
            "In this period, with what is reserved for open calls and what the store lost. "
            "Under `each`, the sum over tenants: `intent-worker spend` lists them.",
            MONEY,
            {
                "{{budget}}": BUDGETS.gauge("max", "budget_spent"),
                "{{budget}} reserved": BUDGETS.gauge("max", "budget_reserved"),
                "{{budget}} lost": BUDGETS.gauge("max", "budget_lost"),
            },
            width=8,
        ).no_value(NO_BUDGETS),
        graph(
            "Budget left",
            "Until the period ends. Calls stop when it is less than the worst case of one.",
            MONEY,
            {"{{budget}}": BUDGETS.gauge("min", "budget_left")},
            width=8,
        ).no_value("No budgets without `each`"),
        graph(
            "Waiting for a budget",
            "For its next period, for open calls to be settled, or for the store.",
            COUNT,
            _waiting("budget"),
            stacked=True,
            width=8,
        ).no_value("No request waits"),
        timeline(
            "Store state",
            "While it is away, calls under a budget and batch jobs wait.",
            "store",
            f"{ALL.gauge('min', 'store_up')} + {ALL.gauge('max', 'store_up')}",
            {0: ("away", "red"), 1: ("away for some replicas", "orange"), 2: ("up", "green")},
        ).no_value("No store is in use"),
        graph(
            "Replayed calls",
            "Replies that came from the journal after a crash or a rebalance, at no new cost.",
            REQUEST_RATE,
            {"replayed": ALL.count("replayed_calls_total")},
        ).no_value("The journal is off"),
    ]


def batch_jobs() -> list[Panel]:
    jobs = ALL.by("provider, outcome").over("1h").count("batch_jobs_total")
    return [
        graph(
            "Waiting for a job",
            "Requests whose call is being gathered, or is in a job.",
            COUNT,
            _waiting("batch"),
            stacked=True,
            width=8,
        ).no_value("No request waits"),
        graph(
            "Jobs followed",
            "After a rebalance several replicas may follow one job, and each counts it.",
            COUNT,
            {"{{provider}}": ALL.by("provider").gauge("sum", "batch_jobs_followed")},
            width=8,
        ).no_value(NO_JOBS),
        graph(
            "Jobs by outcome",
            "In the last hour. Each try to create a job that is refused counts.",
            COUNT,
            {"{{provider}} {{outcome}}": f"round(3600 * {jobs})"},
            width=8,
        ).no_value(NO_JOBS),
    ]
