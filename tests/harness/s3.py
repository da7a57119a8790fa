"""SeaweedFS on loopback: an S3 server that checks signatures."""

import contextlib
import json
import subprocess

import botocore.session
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from tests.cluster.forwarder import Forwarder
from tests.cluster.node import free_port
from tests.deploy.programs import need
from tests.harness.waiting import wait_for

BUCKET = "invoices"
KEYS = {"AWS_ACCESS_KEY_ID": "test-key", "AWS_SECRET_ACCESS_KEY": "test-secret"}
_PORTS = [
    f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
]


class S3Server:
    def __init__(self, folder):
        self.folder = folder
        self._ports = {name: free_port() for name in _PORTS}
        self._network = Forwarder(self._ports["s3.port"])
        self.endpoint = f"http://{self._network.address}"
        self.entry = {"url": f"s3://{BUCKET}/in/", "endpoint": self.endpoint}
        key, secret = KEYS.values()
        credentials = [{"accessKey": key, "secretKey": secret}]
        identity = {"name": "test", "credentials": credentials, "actions": ["Admin"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        self.client = botocore.session.Session().create_client(
            "s3",
            region_name="us-east-1",
            endpoint_url=self.endpoint,
            aws_access_key_id=key,
            aws_secret_access_key=secret,
            config=Config(retries={"total_max_attempts": 1}),
        )

    def start(self):
        options = self._ports | {
            "ip": "127.0.0.1",
            "dir": self.folder,
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 256,
            "filer.localSocket": "filer.sock",
            "s3.localSocket": "s3.sock",
            "s3.port.iceberg": 0,
            "s3.config": "s3.json",
        }
        command = [need("weed"), "server", "-s3", *(f"-{k}={v}" for k, v in options.items())]
        with (self.folder / "weed.log").open("a") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        wait_for(self._takes_a_file, "SeaweedFS")

    def _takes_a_file(self):
        with contextlib.suppress(BotoCoreError, ClientError):
            if not self.client.list_buckets()["Buckets"]:
                self.client.create_bucket(Bucket=BUCKET)
            return self.put("ready", b"yes")

    def put(self, key, content):
        """Its URL."""
        self.client.put_object(Bucket=BUCKET, Key=key, Body=content)
        return f"s3://{BUCKET}/{key}"

    @contextlib.contextmanager
    def unreachable(self):
        """As if it were killed. A real restart takes it half a minute."""
        self._network.target = free_port()
        self._network.hang_up()
        try:
            yield
        finally:
            self._network.target = self._ports["s3.port"]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._network.close()
        self.process.kill()
        self.process.wait()
