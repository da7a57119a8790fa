"""What operators are told of one provider's jobs."""

import logging
from collections import Counter

from worker.providers.calls import Cause, ProviderError

log = logging.getLogger(__name__)


def as_provider_error(error: ProviderError | TimeoutError) -> ProviderError:
    return error if isinstance(error, ProviderError) else ProviderError(Cause.TIMEOUT)


class Reports:
    """`is_silent` leaves out the vendor's words, which may quote any call of a job."""

    def __init__(self, provider: str, is_silent: bool) -> None:
        self.outcomes = Counter(created=0, refused=0, collected=0, failed=0)
        self._where = {"provider": provider}
        self._is_silent = is_silent

    def _cause(self, error: ProviderError) -> dict[str, str]:
        return self._where | {"cause": error.cause.value if self._is_silent else str(error)}

    def created(self, job: str, calls: int) -> None:
        self.outcomes["created"] += 1
        log.info("batch_created", extra={**self._where, "job": job, "calls": calls})

    def refused(self, error: ProviderError, calls: int) -> None:
        self.outcomes["refused"] += 1
        log.warning("batch_refused", extra={**self._cause(error), "calls": calls})

    def in_doubt(self, error: ProviderError) -> None:
        log.warning("batch_in_doubt", extra=self._cause(error))

    def unreachable(self, job: str | None, error: ProviderError) -> None:
        log.warning("batch_unreachable", extra={**self._cause(error), "job": job})

    def ended(self, job: str, error: ProviderError | None) -> None:
        self.outcomes["failed" if error else "collected"] += 1
        if error:
            log.error("batch_failed", extra={**self._cause(error), "job": job})
        else:
            log.info("batch_collected", extra={**self._where, "job": job})
