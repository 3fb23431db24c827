"""What a stack binds from its project's folder reaches nodes that cannot see that folder."""

import os

from tests.conformance import jobs
from tests.conformance.cluster import holds
from tests.conformance.container_lab import NEEDS_CONTAINERS

pytestmark = NEEDS_CONTAINERS

SITE = """
x-quick: &quick {image: IMAGE, init: true, stop_grace_period: 1s, command: sleep 600}
services:
  web:
    <<: *quick
    user: "1000"
    volumes: ["./html:/www", "./bin:/opt/bin:ro", "/etc/ssl/certs:/certs:ro"]
  other:
    <<: *quick
    volumes: ["./other.conf:/etc/other.conf:ro"]
"""


def test_a_writable_folder_follows_the_project_until_a_container_writes(container_lab):
    lab, project = container_lab, container_lab.project("s")
    for folder in ("html", "bin"):
        (project / folder).mkdir()
    (project / "html/index").write_text("one\n")
    (project / "html/old").write_bytes(os.urandom(3 * 2**20))
    (project / "other.conf").write_text("other\n")
    (project / "bin/hello").write_text("#!/bin/sh\necho hello\n")
    (project / "bin/hello").chmod(0o700)
    lab.deploy("s", SITE)
    assert lab.inside("s_web", "/opt/bin/hello; cat /www/index").split() == ["hello", "one"]
    assert lab.inside("s_web", "wc -c < /www/old") == str(3 * 2**20)
    (other,) = lab.running("s_other")

    (project / "html/index").write_text("two\n")
    (project / "html/old").unlink()
    lab.deploy("s", SITE)
    assert lab.inside("s_web", "ls /www; cat /www/index").split() == ["index", "two"]
    assert [each["ID"] for each in lab.running("s_other")] == [other["ID"]]

    lab.inside("s_web", "echo mine > /www/upload")
    (web,) = lab.running("s_web")
    (project / "html/index").write_text("three\n")
    said = lab.deploy("s", SITE)
    assert f"on {web['NodeName']}, so these edits are held back: index" in said
    assert [each["ID"] for each in lab.running("s_web")] == [web["ID"]]

    lab.roost("stack", "remove", "s")
    lab.deploy("s", SITE)
    assert lab.inside("s_web", "cat /www/index /www/upload").split() == ["two", "mine"]

    jobs.drain(lab, web["NodeName"], deadline=1)
    holds(
        lambda: all(a["NodeID"] == web["NodeID"] for a in lab.running("s_web")),
        "the replica to wait for its data",
        3,
    )
