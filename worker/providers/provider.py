"""What every kind of provider implements."""

from abc import ABC, abstractmethod

from worker.providers.batches import Batches
from worker.providers.calls import Call, Cause, ProviderError, Reply, Traits
from worker.providers.pacing.announced import AnnouncedRate


class Provider(ABC):
    """Making one needs no secret, extra or network: those wait for `start`."""

    dialect = "openai"
    """Which JSON Schema keywords it accepts: a key of `reduction.DIALECTS`."""
    traits = Traits()
    batches: Batches | None = None
    """Its batch API, if its settings have `batch`. It works between `start` and `close`."""

    async def start(self) -> None:  # noqa: B027
        """Raises ConfigError for what is missing."""

    @abstractmethod
    async def complete(self, call: Call) -> Reply:
        """Exactly one call, with no retry. Raises ProviderError."""

    async def embed(self, model: str, texts: list[str]) -> tuple[list[list[float]], int]:
        """A vector for each text, and the tokens counted. Raises ProviderError."""
        raise ProviderError(Cause.BAD_REQUEST, "this kind of provider has none")

    def announced_rate(self, model: str) -> AnnouncedRate | None:
        """The pace that the server's responses ask for, if it is one that says."""
        return None

    async def close(self) -> None:  # noqa: B027
        pass
