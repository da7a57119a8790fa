"""The `kafka` section of the configuration."""

import re
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from worker.formats.durations import PositiveDuration
from worker.formats.sections import Lowered, Section
from worker.kafka.security_settings import SecuritySettings


class KafkaSettings(Section):
    bootstrap_servers: str = "127.0.0.1:9092"
    """host:port, several with commas or as a list."""
    group_id: str = Field("intent-worker", min_length=1)
    delivery: Annotated[Literal["at_least_once", "exactly_once"], Lowered] = "at_least_once"
    session_timeout: PositiveDuration = 30.0
    """How long after a crash other workers take over."""
    request_timeout: PositiveDuration = 30.0
    """How long one request to a broker may take before it is made afresh."""
    commit_interval: PositiveDuration = 0.1
    max_checkpoint_size: int = Field(4096, ge=128)
    """No more than the brokers' offset.metadata.max.bytes."""
    security: SecuritySettings = Field(default_factory=SecuritySettings)

    @property
    def quick_timeout(self) -> float:
        """For what a broker answers at once. Two such waits fit into the group's session."""
        return min(self.request_timeout, max(self.session_timeout / 3, 2))

    @field_validator("bootstrap_servers", mode="before")
    @classmethod
    def _addresses(cls, given: Any) -> Any:
        text = ",".join(map(str, given)) if isinstance(given, list) else str(given)
        addresses = [address.strip() for address in text.split(",")]
        if not all(re.fullmatch(r"(\[[\w:.]+\]|[\w.-]+)(:\d{1,5})?", a) for a in addresses):
            raise ValueError("must be host:port, or several of those with commas")
        if any(int(port) > 65535 for port in re.findall(r":(\d+)\s*(?:,|$)", text)):
            raise ValueError("a port is at most 65535")
        return ",".join(addresses)
