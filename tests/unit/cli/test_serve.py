import resource
import signal

from worker.plugin import Plugin


class Failing(Plugin):
    """So `serve` ends before it listens or connects."""

    id = "failing"

    async def initialize(self, context):
        raise ValueError(f"the limit is {resource.getrlimit(resource.RLIMIT_NOFILE)[0]}")


def test_serve_raises_the_soft_limit_of_open_files(cli, project, dead_address, monkeypatch):
    project("ok")
    monkeypatch.setattr(signal, "signal", lambda *_: None)  # its handlers would outlast the test
    monkeypatch.setenv("INTENT_WORKER_PLUGINS", f'[{{"use": "{__name__}:Failing"}}]')
    monkeypatch.setenv("INTENT_WORKER_KAFKA__BOOTSTRAP_SERVERS", dead_address)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, hard))
    try:
        ran = cli("serve")
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    wanted = 65536 if hard == resource.RLIM_INFINITY else min(hard, 65536)
    assert f"could not start: the limit is {wanted}" in ran.err
