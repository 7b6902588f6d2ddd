"""A real S3 server on loopback, which checks signatures. Anyone may read its bucket `media`."""

import contextlib
import json
import os
import tempfile
from pathlib import Path

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from proofkit._processes.ports import Ports
from proofkit._processes.supervised import Supervised
from proofkit._processes.wait import until
from tests.support.tools import tool

KEY, SECRET = "proofkit-tests", "a-secret-of-the-tests"
IDENTITIES = [
    {"name": "writer", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin", "Read", "Write"]},
    {"name": "anonymous", "actions": ["Read:media"]},
]


@contextlib.contextmanager
def seaweed():
    # A short folder, since it holds sockets.
    with tempfile.TemporaryDirectory() as temporary, Ports() as ports:
        folder = Path(temporary)
        (folder / "s3.json").write_text(json.dumps({"identities": IDENTITIES}))
        options = {
            f"{part}.port{kind}": ports.reserve()
            for part in ("master", "volume", "filer", "s3")
            for kind in ("", ".grpc")
        }
        options |= {"ip": "127.0.0.1", "dir": folder, "s3.config": folder / "s3.json", "s3.port.iceberg": 0}
        options |= {"filer.localSocket": folder / "filer", "s3.localSocket": folder / "s3", "master.peers": "none"}
        options |= {"master.telemetry": "false", "master.volumeSizeLimitMB": 8, "volume.max": 40}
        command = [tool("weed"), "server", "-s3", "-volume.minFreeSpace=0", *(f"-{k}={v}" for k, v in options.items())]
        with Supervised.start(command, env={"PATH": os.defpath, "HOME": temporary}, cwd=folder, stdout=folder / "log"):
            client = boto3.client(
                "s3",
                endpoint_url=f"http://127.0.0.1:{options['s3.port']}",
                aws_access_key_id=KEY,
                aws_secret_access_key=SECRET,
                region_name="us-east-1",
                config=Config(retries={"total_max_attempts": 1}, proxies={}),
            )
            for bucket in ("media", "private"):
                assert until(lambda name=bucket: _takes_files(client, name), 180), (folder / "log").read_text()
            yield client.meta.endpoint_url
        for socket in (f"seaweedfs-{name.split('.')[0]}-grpc-{port}.sock" for name, port in options.items()):
            with contextlib.suppress(OSError):
                Path("/tmp", socket).unlink()


def _takes_files(client, bucket):
    with contextlib.suppress(BotoCoreError, ClientError):
        client.create_bucket(Bucket=bucket)
    with contextlib.suppress(BotoCoreError, ClientError):
        return client.put_object(Bucket=bucket, Key="ready", Body=b"ready")
