import socket

import pytest

from worker import ConfigError
from worker.app.settings import validate_settings
from worker.formats import credentials


async def test_a_token_is_asked_for_before_anything_else(serve, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "s3cret\n")
    api = await serve(token_env="API_TOKEN")
    for wrong in (None, b"Bearer", b"Bearer s3cre", b"Bearer s3crets", b"Basic s3cret", b"\xff"):
        for name in ("Open.Echo", "None"):
            response = await api.ask("hi", name, wrong and {"Authorization": wrong})
            assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert not api.model.calls
    right = {"Authorization": "bearer s3cret", "Host": "intents.example.com"}
    assert (await api.ask(headers=right)).status_code == 200


async def test_a_token_in_a_file_rotates(serve, tmp_path, monkeypatch):
    monkeypatch.setattr(credentials, "_REREAD_SECONDS", -1)
    (file := tmp_path / "token").write_text("old\n")
    api = await serve(token_file=file)
    file.write_text("new\n")
    answers = [await api.ask(headers={"Authorization": f"Bearer {one}"}) for one in ("old", "new")]
    assert [one.status_code for one in answers] == [401, 200]


@pytest.mark.parametrize("value", [None, "", " \n"])
async def test_a_token_that_is_not_there_stops_the_start(serve, monkeypatch, value):
    monkeypatch.delenv("API_TOKEN", raising=False)
    if value is not None:
        monkeypatch.setenv("API_TOKEN", value)
    with pytest.raises(ConfigError, match=r"http_api\.token_env: .* API_TOKEN is not set"):
        await serve(token_env="API_TOKEN")


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"host": "0.0.0.0"}, "needs a bearer token"),
        ({"host": "::"}, "needs a bearer token"),
        ({"host": "localhost.example.com"}, "needs a bearer token"),
        ({"token_env": ""}, "token_env"),
        ({"token_env": "A", "token_file": "a"}, "not both"),
    ],
)
def test_settings_that_would_leave_it_open_are_refused(keys, words):
    with pytest.raises(ConfigError, match=f"http_api.*{words}"):
        validate_settings({"providers": {"default": {"model": "m"}}, "http_api": keys})


async def test_without_a_token_a_web_page_cannot_start_a_run(serve):
    api = await serve()
    for headers, status in [
        ({"Origin": "https://example.com"}, 403),
        ({"Origin": "http://localhost.example.com"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://["}, 403),
        ({"Host": "example.com:8080"}, 403),
        ({"Content-Type": "text/plain"}, 415),
        ({"Content-Type": "text/plain; a=application/json"}, 415),
        ({"Content-Type": "application/x-www-form-urlencoded"}, 415),
    ]:
        assert (await api.ask(headers=headers)).status_code == status, headers
    assert (await api.client.post("Open.Echo", content='{"input": 1}')).status_code == 415
    assert not api.model.calls
    for headers in (
        {"Host": "[::1]:8080", "Origin": "http://localhost:3000"},
        {"Content-Type": "Application/JSON; charset=utf-8"},
    ):
        assert (await api.ask(headers=headers)).status_code == 200


async def test_a_port_that_is_taken_is_named(serve):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        with pytest.raises(ConfigError, match=rf"^http_api: .* 127\.0\.0\.1:{port}: .* in use\.$"):
            await serve(port=port)
