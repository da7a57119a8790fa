"""What the parts of one route have in common."""

from dataclasses import dataclass

from worker.concurrency.tasks import Supervisor
from worker.kafka.client.cluster import Cluster
from worker.kafka.client.group import Group
from worker.kafka.consuming.partition import Partition
from worker.observe.health import Health
from worker.records.routes import RouteSettings

RETRY_SECONDS = 0.25  # after a broker's error


@dataclass(frozen=True)
class RouteContext:
    name: str
    settings: RouteSettings
    cluster: Cluster
    group: Group
    health: Health
    tasks: Supervisor

    @property
    def step_limit(self) -> float:
        """Seconds after which one step of a loop is stuck: beyond every wait within it."""
        return 3 * self.cluster.settings.request_timeout + 10

    def report(self, partition: Partition, trouble: str | None) -> None:
        self.health.report(f"{partition.tp} of {self.name}", trouble)
