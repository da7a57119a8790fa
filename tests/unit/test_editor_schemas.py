import json
from pathlib import Path

import jsonschema
import pytest

from worker.editor_schemas import editor_schemas
from worker.formats.datafiles import parse

ROOT = Path(__file__).parents[2]
SCHEMAS = editor_schemas()
BASES = {"intent": "name: A\ninstruction: b\n", "config": "providers: {a: {}}\n"}


def slips(kind, content):
    validator = jsonschema.Draft202012Validator(SCHEMAS[f"{kind}.schema.json"])
    return [error.message for error in validator.iter_errors(parse(content, "f.yaml").data)]


@pytest.mark.parametrize("name", SCHEMAS)
def test_the_published_schemas_are_current(name):
    published = json.loads((ROOT / "schemas" / name).read_bytes())
    jsonschema.Draft202012Validator.check_schema(published)
    assert published == SCHEMAS[name], "run: python -m worker.editor_schemas"


@pytest.mark.parametrize(
    ("kind", "pattern"), [("intent", "intents/**/*.intent.*"), ("config", "config/worker*.yaml")]
)
def test_the_shipped_files_pass(kind, pattern):
    found = {path: slips(kind, path.read_bytes()) for path in ROOT.glob(pattern)}
    assert found
    assert not any(found.values()), found


@pytest.mark.parametrize(
    ("kind", "line", "passes"),
    [
        ("intent", "version: 3", True),
        ("intent", "version: 1.10", True),
        ("intent", "level: Critical", True),
        ("intent", "requirements: Be brief.", True),
        ("intent", "judge: {criteria: It is polite.}", True),
        ("intent", "rules:", True),
        ("intent", "rules: [{min: 0.5}]", True),
        ("intent", "limits: {timeout: 20s, attempts: 2}", True),
        ("intent", "shape: {kind: schema, schema: true}", True),
        ("intent", "rule: []", False),
        ("intent", "level: urgent", False),
        ("intent", "rules: [{mn: 1}]", False),
        ("intent", "limits: {timeout: soon}", False),
        ("intent", "limits: {attempts: 0}", False),
        ("config", "kafka: {bootstrap_servers: ['a:1', 'b:2']}", True),
        ("config", "kafka: {groupid: a}", False),
        ("config", "routes: {a: {ordering: keys}}", False),
    ],
)
def test_an_editor_marks_typos_and_nothing_else(kind, line, passes):
    assert (slips(kind, (BASES[kind] + line).encode()) == []) is passes
