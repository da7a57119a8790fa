"""One intent, with its versions side by side."""

from grafana_foundation_sdk.models.dashboard import Dashboard

from helm.dashboards.panels import (
    COUNT,
    MONEY,
    REQUEST_RATE,
    SECONDS,
    SHARE,
    Column,
    Panel,
    bars,
    graph,
    grid,
    page,
    variable,
)
from helm.dashboards.queries import DEPLOYMENT, Select, ratio

UID = "intent-worker-intent"
INTENT = Select((*DEPLOYMENT, 'intent="$intent"'))
VERSIONS = Select((*INTENT.matchers, 'version=~"$version"'), "version")
VERSION = "v{{version}}"


def intent_page() -> Dashboard:
    variables = [
        variable("intent", Select().series("info"), several=False),
        variable("version", INTENT.series("info")),
    ]
    rows = {
        "Versions": _versions(),
        "Quality": _quality(),
        "Answers": _answers(),
        "Learning": _learning(),
        "Latency": _latency(),
        "Tokens and cost": _cost(),
    }
    return page(UID, "Intent worker: intent", variables, rows)


def scores(rows: Select) -> list[Column]:
    totals = rows.totals()
    return [
        Column("Requests", f"round({totals.results()})", COUNT),
        Column("Success rate", totals.success_rate(), SHARE),
        Column("First-attempt pass rate", totals.first_attempt_pass_rate(), SHARE),
        Column("Run time, p95", totals.quantile(0.95, "duration_seconds"), SECONDS),
        Column("Tokens per accepted result", totals.per_accepted("tokens_total"), COUNT),
        Column("Cost per accepted result", totals.per_accepted("cost_total"), MONEY),
    ]


def _per_request(metric: str | None, labels: str, *matchers: str) -> str:
    """So that a version with little traffic compares with one that has much."""
    apart = VERSIONS.by(f"version, {labels}")
    counts = apart.count(metric, *matchers) if metric else apart.results(*matchers)
    return ratio(f"({counts} > 0)", VERSIONS.results(), "version")


def _versions() -> list[Panel]:
    definitions = VERSIONS.by("version, rollout, source, fingerprint").gauge("sum", "info")
    return [
        grid("Side by side", "In the time range.", scores(VERSIONS)),
        graph(
            "Requests",
            "Documents delivered, and runs as a step. The other panels count both as requests.",
            REQUEST_RATE,
            {VERSION: VERSIONS.results()},
            stacked=True,
        ),
        grid(
            "Definitions in use",
            "Two fingerprints for one version mean that replicas have different files.",
            [Column("Replicas", definitions, COUNT)],
            width=12,
        ),
    ]


def _quality() -> list[Panel]:
    totals = VERSIONS.totals()
    broken = totals.by("version, code").count("issues_total", 'source="rule"')
    per_request = ratio(f"({broken} > 0)", totals.results(), "version")
    return [
        graph(
            "Success rate",
            "Accepted results, of all documents.",
            SHARE,
            {VERSION: VERSIONS.success_rate()},
            width=8,
        ),
        graph(
            "First-attempt pass rate",
            "First answers that passed every check. It falls before the success rate does.",
            SHARE,
            {VERSION: VERSIONS.first_attempt_pass_rate()},
            width=8,
        ),
        graph(
            "Failures by reason",
            "As a share of the version's documents.",
            SHARE,
            {VERSION + " {{outcome}}": _per_request(None, "outcome", 'outcome!="success"')},
            width=8,
        ).no_value("No failures"),
        bars(
            "Rules that fail most",
            "Violations per 100 requests in the time range, corrected ones and warnings "
            "included. The top five of each version.",
            COUNT,
            VERSION + " {{code}}",
            f"sort_desc(topk by (version) (5, 100 * {per_request}))",
        ).no_value("No rule failed"),
        graph(
            "Findings by check",
            "Per 100 requests: from rules, the shape, validators, the judge and limits.",
            COUNT,
            {
                VERSION
                + " {{source}}: {{code}}": f"100 * {_per_request('issues_total', 'source, code')}"
            },
        ).no_value("No findings"),
    ]


def _answers() -> list[Panel]:
    def shares(versions: Select) -> str:
        answers = versions.by("version, value").count("values_total")
        return ratio(answers, versions.count("values_total"), "version")

    agreed = VERSIONS.count("shadow_total", 'agreed="true"')
    about, empty = "Of the version's accepted answers.", "No answers from an enum"
    return [
        bars(
            "Answer distribution",
            f"{about} For shapes with an enum.",
            SHARE,
            "{{value}}, " + VERSION,
            shares(VERSIONS.totals()),
        ).no_value(empty),
        graph(
            "Answers over time",
            f"{about} A shift without an edit means that the input or the model changed.",
            SHARE,
            {"{{value}}, " + VERSION: shares(VERSIONS)},
        ).no_value(empty),
        graph(
            "Shadow agreement",
            "Shadow runs that ended as the live one did: with an equal value, or with none.",
            SHARE,
            {VERSION: ratio(agreed, VERSIONS.count("shadow_total"))},
            width=24,
        ).no_value("No shadow is running"),
    ]


def _learning() -> list[Panel]:
    return [
        graph(
            "Answered by",
            "Of the version's accepted results. Only the model's answers cost a call.",
            SHARE,
            {
                VERSION + " {{answered_by}}": ratio(
                    VERSIONS.by("version, answered_by").count("answers_total"),
                    VERSIONS.count("answers_total"),
                    "version",
                )
            },
            width=8,
        ),
        graph(
            "Audit",
            "A specialist's answers that the model gave too, in the last 6 hours. The bound is "
            "100% less max_error. The model's own mistakes count as disagreements.",
            SHARE,
            {
                VERSION + " agreement": VERSIONS.over("6h").share("audit_total", 'agreed="true"'),
                VERSION + " bound": f"1 - {VERSIONS.gauge('max', 'specialist_max_error')}",
            },
            width=8,
        ).no_value("No specialist"),
        graph(
            "Unsure",
            "Documents whose answer passed its checks, but not the threshold of confidence.",
            SHARE,
            {VERSION: ratio(VERSIONS.results('outcome="unsure"'), VERSIONS.results())},
            width=8,
        ),
    ]


def _latency() -> list[Panel]:
    def quantiles(histogram: str) -> dict[str, str]:
        named = {"median": 0.5, "p95": 0.95, "p99": 0.99}
        return {f"{VERSION} {name}": VERSIONS.quantile(q, histogram) for name, q in named.items()}

    return [
        graph(
            "Run time",
            "From the start of a run to its result, with all attempts and waits for a provider.",
            SECONDS,
            quantiles("duration_seconds"),
            width=8,
        ),
        graph(
            "Wait in Kafka",
            "From a record's timestamp to its run. Readings stop at 10 minutes.",
            SECONDS,
            quantiles("queue_seconds"),
            width=8,
        ),
        graph(
            "In flight",
            "Runs under way.",
            COUNT,
            {VERSION: VERSIONS.gauge("sum", "in_flight")},
            width=8,
        ),
    ]


def _cost() -> list[Panel]:
    requests = VERSIONS.results()
    answered = VERSIONS.count("model_calls_total", 'status="ok"')
    return [
        graph(
            "Cost per accepted result",
            "All spend, that on failures too, in the currency of the configured prices.",
            MONEY,
            {VERSION: VERSIONS.per_accepted("cost_total")},
        ),
        graph(
            "Tokens per request",
            "Over all its calls.",
            COUNT,
            {VERSION + " {{kind}}": _per_request("tokens_total", "kind")},
        ),
        graph(
            "Model calls per request",
            "Answered calls: attempts, tool rounds and the judge.",
            COUNT,
            {VERSION: ratio(answered, requests)},
        ),
        graph(
            "Answered from memory",
            "These need no model call.",
            SHARE,
            {VERSION: ratio(VERSIONS.count("memory_hits_total"), requests)},
        ),
    ]
