"""What each cloud's module provides, and the words for what goes wrong there."""

import math
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

from worker.errors import ConfigError, file_errors
from worker.providers.calls import Cause, ProviderError

NETWORK_SECONDS = 5.0  # for each connection and each read
_CODE = re.compile(r"[A-Za-z_]{1,40}(, AADSTS\d{1,10})?")


@dataclass(frozen=True, repr=False)
class Credential:
    sign: Callable[[str, Mapping[str, str], bytes], dict[str, str]]
    """From a POST's address, headers and body to the headers to add. It does no I/O."""
    secrets: tuple[str, ...]
    seconds_left: float = math.inf


class Platform(ABC):
    """Its methods block, and so run in a thread. Making one uses no network."""

    file_variables: tuple[str, ...]

    def __init__(self, url: str) -> None:
        self.host = urlsplit(url).hostname or ""

    def check_files(self) -> None:
        for variable in self.file_variables:
            if path := os.environ.get(variable):
                with file_errors("read", f"{variable}: {path}", ConfigError), open(path, "rb"):
                    pass

    @abstractmethod
    def fetch(self) -> Credential:
        """Raises ProviderError.

        It starts the library afresh each time. A kept one would answer from its own cache, with
        the token that was just refused or from a file that has since been rotated.
        """


# None of these quotes a library's message or a service's description: either may hold a secret.


def unusable(error: Exception) -> ProviderError:
    return ProviderError(Cause.BAD_KEY, f"found no usable credentials: {type(error).__name__}")


def unreachable(url: str, trouble: str = "cannot be reached") -> ProviderError:
    return ProviderError(Cause.NO_CONNECTION, f"{_service(url)} {trouble}")


def turned_down(url: str, status: int, code: str, *, is_busy: bool = False) -> ProviderError:
    is_refusal = 400 <= status < 500 and status not in (408, 429) and not is_busy
    named = f", {code}" if _CODE.fullmatch(code) else ""
    return ProviderError(
        Cause.BAD_KEY if is_refusal else Cause.NO_CONNECTION,
        f"{_service(url)} gave no token: HTTP {status}{named}",
    )


def _service(url: str) -> str:
    return f"the token service {urlsplit(url).hostname or ''}".rstrip()
