"""A real S3 server for tests: SeaweedFS, in one process."""

import json
import socket
import subprocess

from tests.conformance.cluster import check_isolation, free_port, wait

PROGRAM = "weed"
KEYS = {"AWS_ACCESS_KEY_ID": "tests", "AWS_SECRET_ACCESS_KEY": "not-a-secret"}


class S3:
    def __init__(self, folder):
        check_isolation()
        folder.mkdir()
        keys = dict(zip(("accessKey", "secretKey"), KEYS.values(), strict=True))
        user = {"name": "tests", "credentials": [keys], "actions": ["Admin", "Read", "Write"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
        ports = {
            f"-{part}.port{kind}": free_port()
            for part in ("master", "volume", "filer", "s3")
            for kind in ("", ".grpc")
        }
        self.port = ports["-s3.port"]
        argv = [PROGRAM, "server", "-s3", "-ip=127.0.0.1", f"-dir={folder}", "-volume.max=20"]
        argv += ["-master.volumeSizeLimitMB=100", f"-s3.config={folder}/s3.json"]
        argv += [f"{flag}={port}" for flag, port in ports.items()]
        with (folder / "log").open("w") as log:
            self._process = subprocess.Popen(argv, cwd=folder, stdout=log, stderr=log)
        wait(lambda: socket.create_connection(("127.0.0.1", self.port)).close() is None, "S3", 90)

    def location(self, bucket):
        return f"s3:http://127.0.0.1:{self.port}/{bucket}"

    def close(self):
        self._process.kill()
        self._process.wait()
