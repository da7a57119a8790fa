"""How whatever ends a request early becomes its failure."""

import logging
from typing import Any

from msgspec import UNSET

from worker.catalog.intent import Intent
from worker.concurrency.tasks import is_own_cancellation
from worker.errors import UnknownNameError
from worker.providers.gateway import GivenUp
from worker.redaction.detectors import DetectorError
from worker.runtime.errand import BaseErrand
from worker.runtime.plan import reference
from worker.runtime.request import InvalidRequest, Request
from worker.runtime.result import Result, Stop, refusal
from worker.runtime.retries import provider_stop

log = logging.getLogger(__name__)


def as_stop(error: BaseException, errand: BaseErrand) -> Stop | None:
    """The failure that a run ended in. None where it is to have no result."""
    match error:
        case Stop() if errand.steps is not None:
            return error.with_traceback(None)
        case Stop(failure=failure) if failure.reason == "model_calls_exhausted" and errand.issues:
            # The limit alone does not say what used it up.
            summary = f"{failure.summary} {errand.issues[-1].message}"
            return Stop(failure.reason, summary, *error.issues)
        case Stop():
            return error.with_traceback(None)
        case GivenUp():
            cause = "The runtime was closed before the provider answered."
            return None if errand.policy.may_give_up else provider_stop("stopping", cause)
        case UnknownNameError():
            return refusal("internal_error", str(error))
        case DetectorError():
            return crashed(f"detector {error.name}", error.error, errand.request)
    return None if is_own_cancellation(error) else crashed("run", error, errand.request)


def crashed(what: str, error: BaseException, request: Request) -> Stop:
    where = {"request_id": request.id, "intent": request.intent}
    log.error("run_crashed", exc_info=error, extra=where)
    cause = f"The {what} raised {type(error).__name__}; the worker's log has the place."
    return Stop("internal_error", cause)


def refused(request: Request | InvalidRequest, stop: Stop, intent: Intent | None) -> Result[Any]:
    return Result(
        id=request.id,
        success=False,
        failure=stop.failure,
        intent=reference(intent) if intent else None,
        issues=stop.issues,
        tags=dict(intent.tags) if intent else {},
        context=request.context,
        tenant=request.tenant or UNSET,
        origin=request.origin,
        request=request.written,
    )
