"""Is the deployment well, and what does it cost?"""

from grafana_foundation_sdk.models.dashboard import Dashboard

from helm.dashboards import documents, intent, spending
from helm.dashboards.panels import (
    COUNT,
    MONEY,
    RATE,
    REQUEST_RATE,
    SECONDS,
    SHARE,
    Column,
    Panel,
    bars,
    graph,
    grid,
    linked,
    number,
    page,
    timeline,
)
from helm.dashboards.queries import DEPLOYMENT, Select

ALL = Select()
NAMED = Select((*DEPLOYMENT, 'intent!=""'))
MODELS = ALL.by("provider, model")
MODEL = "{{provider}}/{{model}}"
# Around a rebalance two replicas can report one partition.
PARTITION_LAG = ALL.by("namespace, job, topic, partition").gauge("max", "consumer_lag")
INTENT_PAGE = (
    f"/d/{intent.UID}?var-intent=${{__value.text}}&${{__url_time_range}}"
    "&${datasource:queryparam}&${namespace:queryparam}&${job:queryparam}"
)


def overview() -> Dashboard:
    rows = {
        "Now": _now(),
        "Traffic": _traffic(),
        "Backlog": _backlog(),
        "Providers": _providers(),
        "Documents and steps": documents.panels(),
        "Spend": _spend(),
        "Budgets and the store": spending.budgets(),
        "Batch jobs": spending.batch_jobs(),
        "Workers": _workers(),
    }
    return page("intent-worker-overview", "Intent worker: overview", [], rows)


def _now() -> list[Panel]:
    ages = ALL.series("oldest_request_age_seconds")
    in_jobs = f"{ALL.series('waits_for_jobs')} == 1"
    return [
        number("Requests", "Documents delivered.", REQUEST_RATE, ALL.count("requests_total")),
        number("Success rate", "In the time range.", SHARE, ALL.totals().success_rate()),
        number(
            "Oldest request",
            "The longest wait on any route that does not wait for batch jobs.",
            SECONDS,
            f"max({ages} unless on (namespace, job, route) {in_jobs}) or 0 * max({ages})",
            red_from=600,
        ),
        number(
            "Models down",
            "Those whose circuit is open on any replica.",
            COUNT,
            f"sum(1 - {MODELS.gauge('min', 'provider_up')})",
            red_from=1,
        ),
        number(
            "Catalog problems",
            "Files whose latest edit is not in use. `intent-worker check` lists them.",
            COUNT,
            ALL.gauge("max", "catalog_problems"),
            red_from=1,
        ),
        number(
            "Spend",
            "In the time range, in the currency of the configured prices.",
            MONEY,
            ALL.totals().count("cost_total"),
        ).decimals(2),
    ]


def _traffic() -> list[Panel]:
    unresolved = ALL.count("requests_total", 'intent=""')
    intents = grid(
        "Intents",
        "In the time range. A name leads to its versions.",
        intent.scores(NAMED.by("intent")),
    )
    return [
        graph(
            "Requests by intent",
            "Unresolved requests name no intent that could run. Skipped records get no document.",
            REQUEST_RATE,
            {
                "{{intent}}": NAMED.by("intent").count("requests_total"),
                "(unresolved)": f"{unresolved} > 0",
                "(skipped)": f"{ALL.count('skipped_total')} > 0",
            },
            stacked=True,
        ),
        graph(
            "Outcomes",
            "Success, or the reason of the failure.",
            REQUEST_RATE,
            {"{{outcome}}": f"{ALL.by('outcome').count('requests_total')} > 0"},
            stacked=True,
        ),
        graph(
            "Outputs",
            "Records delivered to the routes' outputs.",
            REQUEST_RATE,
            {"{{topic}} {{kind}}": ALL.by("topic, kind").count("outputs_total")},
        ).no_value("No route has outputs"),
        graph(
            "Refused over HTTP",
            "Requests that were answered with no document, by status. 429 means a full worker.",
            REQUEST_RATE,
            {"{{status}}": ALL.by("status").count("http_refusals_total")},
        ).no_value("The HTTP API is off"),
        linked(intents, "intent", "Compare its versions", INTENT_PAGE),
    ]


def _backlog() -> list[Panel]:
    versions = ALL.by("intent, version")
    return [
        graph(
            "Lag",
            "Records without a document.",
            COUNT,
            {"{{topic}}": f"sum by (topic) ({PARTITION_LAG})"},
            width=8,
        ),
        graph(
            "Oldest request by route",
            "The age of the oldest record without a document.",
            SECONDS,
            {"{{route}}": ALL.by("route").gauge("max", "oldest_request_age_seconds")},
            width=8,
        ),
        graph(
            "Wait and run time",
            "The wait is from a record's timestamp to its run. Readings stop at 10 minutes.",
            SECONDS,
            {
                "wait, p95": NAMED.quantile(0.95, "queue_seconds"),
                "run, p95": NAMED.quantile(0.95, "duration_seconds"),
                "run, median": NAMED.quantile(0.5, "duration_seconds"),
            },
            width=8,
        ),
        timeline(
            "Intent state",
            "An intent is held while its provider refuses every request in the same words.",
            "{{intent}}@{{version}}",
            f"{versions.gauge('max', 'held')} + 2 * {versions.gauge('max', 'paused')} > 0",
            {1: ("held", "red"), 2: ("paused", "blue"), 3: ("paused", "blue")},
        ).no_value("No intent is held or paused"),
        graph(
            "Waiting without a slot",
            "For an outage, a hold, a pause, a shared run, a budget, a batch job or room for "
            "files. A route stops reading at `max_held` of them.",
            COUNT,
            {"{{intent}} {{reason}}": f"{ALL.by('intent, reason').gauge('sum', 'waiting')} > 0"},
            stacked=True,
        ).no_value("No request waits"),
        graph(
            "Queued on fair routes",
            "Requests that were read ahead, and wait for their tenant's turn. Other routes show 0.",
            COUNT,
            {"{{route}}": ALL.by("route").gauge("sum", "queued")},
            width=8,
        ),
        graph(
            "Losses in Kafka",
            "Times since a replica's start that a topic turned out to have lost records.",
            COUNT,
            {"{{topic}} {{cause}}": ALL.by("topic, cause").gauge("sum", "log_losses_total")},
            width=8,
        ),
        graph(
            "Throttled by Kafka",
            "The time for which brokers ask a replica to hold off, under a quota.",
            SHARE,
            {"{{instance}}": ALL.by("instance").count("throttled_seconds_total")},
            width=8,
        ),
    ]


def _providers() -> list[Panel]:
    causes = ALL.by("provider, model, cause").gauge("sum", "provider_last_error")
    failed = ALL.by("provider, model, status").count("model_calls_total", 'status!="ok"')
    return [
        timeline(
            "Provider state",
            "Each replica has a circuit breaker of its own. Requests wait while it is open.",
            MODEL,
            f"{MODELS.gauge('min', 'provider_up')} + {MODELS.gauge('max', 'provider_up')}",
            {0: ("down", "red"), 1: ("down on some replicas", "orange"), 2: ("up", "green")},
        ),
        grid(
            "Cause",
            "The last failure of each model that has not answered since.",
            [Column("Replicas", f"{causes} > 0", COUNT)],
            width=12,
        ).no_value("No model is failing"),
        graph(
            "Model calls",
            "Turned-away calls and probes included.",
            REQUEST_RATE,
            {MODEL: MODELS.count("model_calls_total")},
            width=8,
        ),
        graph(
            "Failed calls by cause",
            "A few rate limits are normal while the worker finds a provider's pace.",
            REQUEST_RATE,
            {MODEL + " {{status}}": f"{failed} > 0"},
            stacked=True,
            width=8,
        ).no_value("No failed calls"),
        graph(
            "Waiting for a provider",
            "Requests in line for an outage, a rate limit or `max_concurrency`.",
            COUNT,
            {MODEL: MODELS.gauge("sum", "provider_waiting")},
            width=8,
        ),
    ]


def _spend() -> list[Panel]:
    about = "In the currency of the configured prices. A model without a price shows 0."
    return [
        graph(
            "Spend per hour by model",
            about,
            MONEY,
            {MODEL: f"3600 * {MODELS.count('cost_total')}"},
            stacked=True,
        ),
        bars(
            "Spend by intent",
            f"The ten dearest in the time range. {about}",
            MONEY,
            "{{intent}}",
            f"sort_desc(topk(10, {NAMED.by('intent').totals().count('cost_total')}))",
        ),
        graph(
            "Tokens",
            "Per second, as providers report them.",
            RATE,
            {MODEL + " {{kind}}": ALL.by("provider, model, kind").count("tokens_total")},
            width=24,
        ),
    ]


def _workers() -> list[Panel]:
    replicas = ALL.by("instance")
    reloads = f"increase({ALL.series('catalog_reloads_total')}[$__rate_interval])"
    return [
        graph(
            "In flight by replica",
            "Waiting requests included. A replica at 0 may have no partition.",
            COUNT,
            {"{{instance}}": replicas.gauge("sum", "in_flight")},
        ),
        graph(
            "Catalog by replica",
            "Reloads that changed something, and problems.",
            COUNT,
            {
                "{{instance}} reloads": f"round(sum by (instance) ({reloads}))",
                "{{instance}} problems": replicas.gauge("max", "catalog_problems"),
            },
        ),
    ]
