"""PromQL that holds over any number of replicas: rates first, then sums, then ratios."""

from dataclasses import dataclass, replace

DEPLOYMENT = ('namespace=~"$namespace"', 'job=~"$job"')


@dataclass(frozen=True)
class Select:
    """Queries over the series that `matchers` pick, grouped by the labels in `labels`."""

    matchers: tuple[str, ...] = DEPLOYMENT
    labels: str = ""
    whole_range: bool = False  # totals for the dashboard's time range, in place of rates
    window: str = "$__rate_interval"

    def by(self, labels: str) -> "Select":
        return replace(self, labels=labels)

    def totals(self) -> "Select":
        return replace(self, whole_range=True)

    def over(self, window: str) -> "Select":
        """For events that are too rare for a rate over the graph's own step."""
        return replace(self, window=window)

    def series(self, metric: str, *matchers: str) -> str:
        return f"intent_{metric}{{{', '.join((*self.matchers, *matchers))}}}"

    def _aggregate(self, how: str, what: str) -> str:
        return f"{how} by ({self.labels}) ({what})" if self.labels else f"{how}({what})"

    def gauge(self, how: str, metric: str, *matchers: str) -> str:
        return self._aggregate(how, self.series(metric, *matchers))

    def count(self, metric: str, *matchers: str) -> str:
        series = self.series(metric, *matchers)
        if self.whole_range:
            return self._aggregate("sum", f"increase({series}[$__range])")
        return self._aggregate("sum", f"rate({series}[{self.window}])")

    def results(self, *matchers: str) -> str:
        """Documents. By intent or version, also the runs as a step, which make its calls too."""
        documents = self.count("requests_total", *matchers)
        if not {"intent", "version"} & set(self.labels.split(", ")):
            return documents
        return f"({documents} + {self.count('steps_total', *matchers)} or {documents})"

    def share(self, metric: str, part: str, *whole: str) -> str:
        return ratio(self.count(metric, part, *whole), self.count(metric, *whole))

    def quantile(self, quantile: float, histogram: str) -> str:
        buckets = self.by(f"le, {self.labels}".removesuffix(", ")).count(f"{histogram}_bucket")
        return f"histogram_quantile({quantile}, {buckets}) >= 0"  # drops the NaN of no traffic

    def success_rate(self) -> str:
        return ratio(self.results('outcome="success"'), self.results())

    def first_attempt_pass_rate(self) -> str:
        return self.share("attempts_total", 'passed="true"', 'first="true"')

    def per_accepted(self, metric: str) -> str:
        """What failures used is included: it is part of the price of the accepted results."""
        return ratio(self.count(metric), self.results('outcome="success"'))


def ratio(part: str, whole: str, matching: str = "") -> str:
    """No traffic leaves a gap, where plain division gives NaN or infinity."""
    divide = f"/ on ({matching}) group_left ()" if matching else "/"
    return f"{part} {divide} ({whole} > 0)"
