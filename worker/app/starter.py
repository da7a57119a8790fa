"""The files of a new project."""

import re
from pathlib import Path

from worker.providers.settings import ProviderSettings
from worker.providers.vendors import Vendor

CONFIG = Path("config/worker.yaml")
_PROVIDERS = re.compile(r"^providers:\n(?: .*\n|\n)*", re.MULTILINE)


def starter_folder() -> Path:
    """Holds `config/` and `intents/`: inside the package in a wheel, beside it in a clone."""
    package = Path(__file__).parents[1]
    return package / "starter" if (package / "starter").is_dir() else package.parent


def starter_files(vendor: Vendor | None) -> dict[Path, bytes]:
    """By their paths in the project. Without a vendor, the provider is the demo's model."""
    folder = starter_folder()
    paths = [folder / CONFIG, *sorted((folder / "intents").rglob("*.*"))]
    files = {path.relative_to(folder): path.read_bytes() for path in paths}
    if vendor:
        files[CONFIG] = _PROVIDERS.sub(_providers(vendor), files[CONFIG].decode()).encode()
    return files


def _providers(vendor: Vendor) -> str:
    keys = {
        "vendor": vendor.name,
        "base_url": vendor.base_url or vendor.example_url,
        "api_key_env": vendor.key_env,
        "auth": vendor.example_auth and f"{{kind: {vendor.example_auth}}}",
        "model": vendor.example_model,
    }
    lines = "".join(f"    {key}: {value}\n" for key, value in keys.items() if value)
    return f"providers:\n  default:\n{lines}\n"


def _blanks(text: str) -> str:
    return " and ".join(re.findall(r"\bYOUR_[A-Z]+\b", text))


def blanks_in(provider: ProviderSettings) -> str:
    """Those that the user has not filled in yet, in words. Empty if there are none."""
    return _blanks(f"{provider.base_url} {provider.model}")


def left_to_do(vendor: Vendor) -> list[str]:
    """What only the user can supply, before the first call."""
    blanks = _blanks(_providers(vendor))
    steps = [f"In {CONFIG}, fill in {blanks}."] if blanks else []
    if vendor.key_env:
        steps.append(f"Put your key in the environment variable {vendor.key_env}.")
    if vendor.example_auth:
        steps.append(f"Install the `{vendor.example_auth}` extra, and log in to that platform.")
    return steps
