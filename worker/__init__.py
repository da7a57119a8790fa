"""Runs LLM tasks under budgets, and checks every answer.

The public names load on first use, so that importing `worker.plugin` brings in nothing else.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from worker.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    # `from worker import plugin` asks here first, while `worker.api` may be half imported.
    if name == "__all__" or name[0].isupper() or name.startswith(("run_", "export_")):
        public = {
            key: value for key, value in vars(import_module("worker.api")).items() if key[0] != "_"
        }
        if name == "__all__" or name in public:
            return public.get(name, sorted(public))
    raise AttributeError(f"module 'worker' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*globals(), *__getattr__("__all__")]
