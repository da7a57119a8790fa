"""Secrets, read from the environment or a file, and kept out of what the worker writes."""

import os
import time
from collections.abc import Iterable
from pathlib import Path

from worker.errors import ConfigError

_REREAD_SECONDS = 1.0
# Shorter ones are placeholders such as "ollama": hiding those would garble honest answers.
_SHORTEST_HIDDEN_IN_ANSWERS = 12


class Secret:
    """A file is read again as it is used, so that a rotated secret needs no restart."""

    def __init__(self, setting: str, env: str | None = None, file: Path | None = None) -> None:
        self._setting = setting
        self._env = env
        self._file = file
        self._value: str | None = None
        self._read_at = 0.0
        self._seen: list[str] = []

    def get(self) -> str | None:
        """None if no source is configured. Raises ConfigError if it has never been readable."""
        stale = self._file and time.monotonic() - self._read_at > _REREAD_SECONDS
        if stale or (self._value is None and (self._env or self._file)):
            self._read_at = time.monotonic()
            try:
                self._value = self._read()
            except ConfigError:
                if self._value is None:  # else the file is being replaced: keep the last value
                    raise
            if self._value and self._value not in self._seen:
                self._seen = [*self._seen[-3:], self._value]
        return self._value

    def _read(self) -> str:
        where = f"{self._setting}_file: {self._file}"
        if self._file:
            try:
                value = self._file.read_text("utf-8-sig").strip()
            except OSError as error:
                raise ConfigError(f"{where} cannot be read: {error.strerror}.") from None
            except UnicodeError:
                raise ConfigError(f"{where} is not UTF-8 text.") from None
        else:
            where = f"{self._setting}_env: the environment variable {self._env}"
            value = os.environ.get(self._env or "", "").strip()
        if not value:
            raise ConfigError(f"{where} is {'empty' if self._file else 'not set'}.")
        if not value.isprintable():
            raise ConfigError(f"{where} holds a line break or a control character.")
        return value

    def hide(self, text: str, *, in_answer: bool = False) -> str:
        return without_secrets(text, self._seen, in_answer=in_answer)


def without_secrets(text: str, secrets: Iterable[str], *, in_answer: bool) -> str:
    for secret in secrets:
        if not in_answer or len(secret) >= _SHORTEST_HIDDEN_IN_ANSWERS:
            text = text.replace(secret, "[secret]")
            if "/" in secret:  # JSON may spell it so
                text = text.replace(secret.replace("/", "\\/"), "[secret]")
    return text
