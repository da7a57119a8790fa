import ast
import gc
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[2]
NEWER_STANDARD_LIBRARY = {"compression"}


def normal(requirement):
    return re.sub(r"[-_.]+", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


def imported():
    gc.collect()  # Python 3.11 cannot parse while a finalizer formats a traceback
    for path in (ROOT / "worker").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def test_every_package_that_the_worker_imports_is_declared_and_not_only_for_development():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [one for name, one in project["optional-dependencies"].items() if name != "dev"]
    declared = {normal(one) for group in (project["dependencies"], *extras) for one in group}
    # What is not installed here goes by its module's name.
    installed = packages_distributions() | {"backports": ["backports.zstd"]}
    foreign = set(imported()) - sys.stdlib_module_names - NEWER_STANDARD_LIBRARY - {"worker"}
    assert "aiokafka" in foreign
    assert not {m for m in foreign if declared.isdisjoint(map(normal, installed.get(m, [m])))}
