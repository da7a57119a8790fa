"""One credential for all of a provider's calls, renewed before it expires."""

import asyncio
import logging
import math
import pkgutil
import re
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import TYPE_CHECKING, TypeVar

from worker.concurrency.tasks import cancel_and_wait
from worker.errors import ConfigError
from worker.formats.credentials import without_secrets
from worker.providers.calls import Cause, ProviderError
from worker.providers.identity.platform import Credential, Platform
from worker.providers.identity.settings import AuthSettings

if TYPE_CHECKING:
    from httpx import URL

log = logging.getLogger(__name__)
T = TypeVar("T")

FETCH_SECONDS = 20.0
_RENEW_AT, _SPENT_AT = 0.8, 0.98  # of a credential's life; a call needs time to arrive
_REREAD_SECONDS = 300.0  # keys that never expire may still be replaced in their file
_RETRY_SECONDS = 1.0
_REFUSED_SECONDS = 5.0
_MOST_HIDDEN = 32
_VISIBLE = re.compile(r"[!-~]+")


class Identity:
    """`url` is the model's API, whose host gives the scope, or the service and region."""

    def __init__(self, settings: AuthSettings, url: "URL | str") -> None:
        self._kind = settings.kind
        self._url = str(url)
        self._platform: Platform | None = None
        self._credential: Credential | None = None
        self._fetched_at = self._renew_at = self._spent_at = -math.inf
        self._is_refused = False
        self._renewal: asyncio.Task[None] | None = None
        self._error: ProviderError | None = None
        self._secrets: list[str] = []

    async def start(self) -> None:
        """Asks for no token: a new pod's identity may take a while to be known."""
        try:
            self._platform = await asyncio.to_thread(self._load)
        except ConfigError as error:
            raise ConfigError(f"auth: {error}") from None

    def _load(self) -> Platform:
        kind = self._kind
        try:
            make = pkgutil.resolve_name(f"{__package__}.{kind}:{kind.title()}")
        except ImportError:
            advice = f"pip install '.[{kind}]' in a clone"
            raise ConfigError(f"kind {kind} needs the `{kind}` extra: {advice}.") from None
        platform: Platform = make(self._url)
        platform.check_files()
        return platform

    async def close(self) -> None:
        await cancel_and_wait(self._renewal)
        self._renewal = None

    async def headers(
        self, url: "URL | str", headers: Mapping[str, str], body: bytes
    ) -> dict[str, str]:
        """What to add to this POST, in lower case. `url` is spelled exactly as it will be sent."""
        now = time.monotonic()
        if now >= self._renew_at:
            self._renewal = self._renewal or asyncio.create_task(self._renew(), name="identity")
            if self._is_refused or now >= self._spent_at:
                await asyncio.wait([self._renewal])  # which a cancelled caller leaves running
        if self._credential and time.monotonic() < self._spent_at:
            return dict(self._credential.sign(str(url), headers, body))
        error = self._error or ProviderError(Cause.NO_CONNECTION, "no token came")
        raise error.with_traceback(None)

    def refused(self) -> None:
        """The API answered 401 or 403. A missing role draws those for ever, hence the pause."""
        # While renewals fail, calls with a valid token do not wait for each new try.
        self._is_refused = self._error is None
        self._renew_at = min(self._renew_at, self._fetched_at + _REFUSED_SECONDS)

    def hide(self, text: str, *, in_answer: bool = False) -> str:
        return without_secrets(text, self._secrets, in_answer=in_answer)

    async def _renew(self) -> None:
        try:
            async with asyncio.timeout(FETCH_SECONDS):
                credential = await _in_thread(self._fetch)
        except TimeoutError:
            late = f"no token came in {FETCH_SECONDS:.0f}s"
            self._failed(ProviderError(Cause.NO_CONNECTION, late))
        except ProviderError as error:
            self._failed(error)
        else:
            self._keep(credential)
        finally:
            self._renewal, self._is_refused = None, False

    def _fetch(self) -> Credential:
        assert self._platform, "the identity has not been started"
        try:
            self._platform.check_files()
        except ConfigError as error:
            raise ProviderError(Cause.BAD_KEY, str(error)) from None
        credential = self._platform.fetch()
        if not all(isinstance(one, str) and _VISIBLE.fullmatch(one) for one in credential.secrets):
            raise ProviderError(Cause.BAD_KEY, "what came as a token is empty, or is no token")
        if credential.seconds_left <= 0:
            raise ProviderError(Cause.BAD_KEY, "the token that came has expired; check the clock")
        return credential

    def _keep(self, credential: Credential) -> None:
        now, life = time.monotonic(), credential.seconds_left
        self._credential, self._error, self._fetched_at = credential, None, now
        self._renew_at = now + (_RENEW_AT * life if life < math.inf else _REREAD_SECONDS)
        self._spent_at = now + _SPENT_AT * life
        self._secrets = [*dict.fromkeys([*credential.secrets, *self._secrets])][:_MOST_HIDDEN]

    def _failed(self, error: ProviderError) -> None:
        if self._credential and not self._error:
            log.warning("token_not_renewed", extra={"cause": f"{self._kind}: {error}"})
        self._error, self._fetched_at = error, time.monotonic()
        self._renew_at = self._fetched_at + _RETRY_SECONDS


async def _in_thread(work: Callable[[], T]) -> T:
    """Unlike `asyncio.to_thread`, work that hangs holds up neither name look-ups nor the exit."""
    result: Future[T] = Future()
    result.set_running_or_notify_cancel()

    def run() -> None:
        try:
            result.set_result(work())
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run, name="identity", daemon=True).start()
    return await asyncio.wrap_future(result)
