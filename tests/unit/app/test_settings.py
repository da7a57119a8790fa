import pytest

from worker.app.settings import load_settings
from worker.errors import ConfigError

BASE = "providers:\n  My-Host: {model: m, params: {topP: 1}}\n"


@pytest.fixture
def load(tmp_path, monkeypatch):
    def load(text=BASE, encoding="utf-8", **environment):
        for name, value in environment.items():
            monkeypatch.setenv(f"INTENT_WORKER_{name}", value)
        (tmp_path / "wörker.yaml").write_bytes(text.encode(encoding))
        return load_settings(tmp_path / "wörker.yaml")

    return load


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_paths_start_at_the_folder_of_the_file(load, tmp_path, encoding):
    settings = load(f"{BASE}catalog: {{path: tâches}}\n".replace("\n", "\r\n"), encoding)
    assert settings.catalog.path == tmp_path / "tâches"


def test_all_but_providers_has_a_default(load, tmp_path):
    settings = load(f"{BASE}kafka:\n")
    assert settings.catalog.path == tmp_path / "../intents"
    assert settings.routes["default"].requests == "intents.requests"


def test_the_environment_can_name_the_file(load, tmp_path):
    load(CONFIG=str(tmp_path / "wörker.yaml"))
    assert list(load_settings().providers) == ["My-Host"]


def test_the_environment_sets_single_keys_and_leaves_the_rest(load):
    settings = load(
        f"{BASE}kafka: {{group_id: mine, bootstrap_servers: 'a:1'}}",
        KAFKA__BOOTSTRAP_SERVERS="b:2,c:3",
        PROVIDERS__MY_HOST__MODEL="3.10",
        PROVIDERS__MY_HOST__PARAMS__TEMPERATURE="0.5",
        PROVIDERS__MY_HOST__PARAMS__TOPP="0",
        ROUTES__DEFAULT__INTENTS='["A.*", "B"]',
        ROUTES__DEFAULT__FORWARD_HEADERS="x-*",
        LIMITS__TIMEOUT="2m",
        CATALOG__STRICT="false",
        SHUTDOWN_TIMEOUT="5",
        PORT="set by Kubernetes for a service of this name",
    )
    provider, route = settings.providers["My-Host"], settings.routes["default"]
    assert (settings.kafka.bootstrap_servers, settings.kafka.group_id) == ("b:2,c:3", "mine")
    assert (provider.model, provider.params) == ("3.10", {"topP": 0, "temperature": 0.5})
    assert (route.intents, route.forward_headers) == (["A.*", "B"], ["x-*"])
    assert (settings.limits.timeout, settings.shutdown_timeout) == (120, 5)
    assert settings.catalog.strict is False


@pytest.mark.parametrize(
    ("text", "environment", "cause"),
    [
        ("", {}, "providers: this key is required"),
        ("- a", {}, ":1: expected keys with values"),
        (
            BASE + "kafka:\n  groupid: a",
            {},
            ":4: kafka.groupid: unknown key. Did you mean 'group_id'",
        ),
        (BASE + "limits: {}\nlimits: {}", {}, ":4: the key 'limits' is repeated"),
        (BASE + "budgets: {a: {cost: $500, per: day}}", {}, "a.cost: must be a plain number"),
        (BASE + "max_request_bytes: 1,000", {}, "must be a whole number such as 1000"),
        (BASE + "shutdown_timeout: soon", {}, ":3: shutdown_timeout: must be a duration"),
        (BASE + "routes: {a: {requests: t, results: t}}", {}, "feeds itself"),
        (BASE + "  b: {fallback: {provider: my-hst}}", {}, "Did you mean 'My-Host'"),
        (BASE, {"LIMITS__ATTEMPTS": "0"}, r"limits.attempts: .* \(set in the environment\)"),
        (BASE, {"KAFKA__GROUPID": "a"}, r"'group_id'\? \(set in the environment\)"),
        (BASE, {"KAFKA": "a"}, "INTENT_WORKER_|set in the environment"),
    ],
)
def test_a_slip_is_named_with_its_place(load, text, environment, cause):
    with pytest.raises(ConfigError, match=cause):
        load(text, **environment)


def test_a_key_pasted_into_the_file_is_not_echoed(load):
    with pytest.raises(ConfigError, match="not the key") as caught:
        load("providers: {a: {api_key_env: sk-12345}, b: {api_key: sk-12345}}")
    assert "sk-12345" not in str(caught.value)


def test_a_missing_file_says_how_to_get_one(tmp_path):
    with pytest.raises(ConfigError, match="intent-worker init"):
        load_settings(tmp_path / "none.yaml")
