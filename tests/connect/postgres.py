"""A PostgreSQL server on loopback, with logical decoding. As a script, it installs one if there is
none."""

import json
import os
import pwd
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.cluster.node import CACHE, free_port
from tests.harness.waiting import wait_for

FETCHED = CACHE / "postgresql"
USUAL_PLACES = ("usr/lib/postgresql/*", "usr/pgsql-*", "opt/homebrew/opt/postgresql*")


def programs():
    """The folder of the server's programs: from PATH, a usual place or the cache; else None."""
    folders = [Path(found).resolve().parent for found in [shutil.which("postgres")] if found]
    for pattern in USUAL_PLACES:
        folders += sorted(Path("/").glob(f"{pattern}/bin"), reverse=True)
    folders.append(FETCHED / "bin")
    needed = ("postgres", "initdb", "psql", "pg_isready")
    return next((at for at in folders if all((at / name).exists() for name in needed)), None)


def install_if_missing():
    if programs():
        return
    if not shutil.which("micromamba"):
        sys.exit(
            "These tests need PostgreSQL's server. Install it with the system's package manager, "
            "or install micromamba, with which this step gets it from conda-forge."
        )
    print(f"Installing postgresql from conda-forge into {FETCHED}", flush=True)
    shutil.rmtree(FETCHED, ignore_errors=True)  # what an interrupted install left
    create = ["micromamba", "create", "--yes", "--quiet", "--prefix", FETCHED]
    source = ["--override-channels", "--channel", "conda-forge", "postgresql"]
    if subprocess.run([*create, *source]).returncode or not programs():
        sys.exit("micromamba could not install PostgreSQL.")


def _owner():
    """The server refuses to run as root."""
    if os.geteuid():
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


class Postgres:
    """Its data lie in a temporary folder of their own, since `nobody` cannot enter root's."""

    user = "postgres"

    def __init__(self, folder):
        self.log = Path(folder, "postgres.log")
        self.port = free_port()
        self.password = secrets.token_hex(16)
        self.process = None
        self._bin = programs()
        self._address = ["--host=127.0.0.1", f"--port={self.port}", f"--username={self.user}"]
        self._env = {k: v for k, v in os.environ.items() if not k.startswith("PG")}

    def _launch(self):
        owner, secret, data = _owner(), self._home / "password", self._home / "data"
        secret.write_text(self.password)
        for path in (self._home, secret) if owner else ():
            os.chown(path, owner["user"], owner["group"])
        settings = {
            "listen_addresses": "127.0.0.1",
            "port": self.port,
            "unix_socket_directories": "",
            "wal_level": "logical",
            "shared_buffers": "16MB",
            "fsync": "off",
            "timezone": "UTC",
        }
        initdb = [self._bin / "initdb", "-D", data, "--no-sync", "--no-locale", "--encoding=UTF8"]
        initdb += [f"--username={self.user}", "--auth=scram-sha-256", f"--pwfile={secret}"]
        server = [self._bin / "postgres", "-D", data, *(f"--{k}={v}" for k, v in settings.items())]
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("w") as log:
            options = {"cwd": self._home, "env": self._env, "stdout": log, "stderr": log, **owner}
            try:
                if subprocess.run(initdb, **options).returncode:
                    raise RuntimeError(f"initdb failed:\n{self.log.read_text()[-3000:]}")
            except PermissionError:
                raise RuntimeError(
                    f"Under root PostgreSQL runs as `nobody`, who may not read {self._bin}."
                ) from None
            self.process = subprocess.Popen(server, **options)

    def _is_ready(self):
        assert self.process.poll() is None, f"PostgreSQL ended:\n{self.log.read_text()[-3000:]}"
        ask = [self._bin / "pg_isready", "--quiet", *self._address]
        return not subprocess.run(ask, env=self._env).returncode

    def database(self, name):
        """A new, empty database."""
        self.psql("postgres", f"CREATE DATABASE {name}")
        return Database(self, name)

    def psql(self, database, script):
        line = [self._bin / "psql", *self._address, f"--dbname={database}", "--no-psqlrc"]
        line += ["--quiet", "--tuples-only", "--no-align", "--set=ON_ERROR_STOP=1"]
        env = self._env | {"PGPASSWORD": self.password, "PGCLIENTENCODING": "UTF8"}
        done = subprocess.run(
            line, input=script, env=env, capture_output=True, encoding="utf-8", timeout=120
        )
        assert not done.returncode, done.stderr
        return done.stdout.strip()

    def __enter__(self):
        self._home = Path(tempfile.mkdtemp(prefix="postgres-"))
        try:
            self._launch()
            wait_for(self._is_ready, "PostgreSQL", 120)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        if self.process:
            self.process.send_signal(signal.SIGQUIT)  # SIGKILL would leave its children behind
            self.process.wait()
        shutil.rmtree(self._home)


class Database:
    def __init__(self, server, name):
        self.server, self.name = server, name
        self.jdbc_url = f"jdbc:postgresql://127.0.0.1:{server.port}/{name}"

    def run(self, script):
        """What the statements print. Each is a transaction of its own."""
        return self.server.psql(self.name, script)

    def rows(self, query):
        """As dicts. Decimals stay text, so that they can be compared exactly."""
        found = self.run(f"SELECT coalesce(json_agg(q), '[]') FROM ({query}) q")
        return json.loads(found, parse_float=str)


if __name__ == "__main__":
    install_if_missing()
