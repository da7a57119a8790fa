"""The worker's metrics, with the one that only the HTTP API has."""

from collections.abc import Iterator, Mapping

from prometheus_client.core import CounterMetricFamily, Metric

from worker.observe.metrics import Metrics
from worker.records.routes import RouteSettings
from worker.runtime.engine import Engine


class ApiMetrics(Metrics):
    def __init__(
        self, engine: Engine, routes: Mapping[str, RouteSettings], refused: Mapping[int, int]
    ) -> None:
        super().__init__(engine, routes)
        self._refused = refused

    def _counters(self) -> Iterator[Metric]:
        yield from super()._counters()
        about = "HTTP requests that were answered with no document."
        family = CounterMetricFamily("intent_http_refusals", about, labels=["status"])
        for status, count in self._refused.items():
            family.add_metric([str(status)], count)
        yield family
