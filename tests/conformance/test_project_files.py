"""What a stack binds from its project's folder reaches nodes that cannot see that folder."""

import os
from contextlib import closing

from tests.api.tenants import credential
from tests.conformance import jobs
from tests.conformance.cluster import ROOST, holds, wait
from tests.conformance.container_lab import NEEDS_CONTAINERS, ContainerLab
from tests.conformance.releases import LAST_RELEASE, NEEDS_LAST_RELEASE, upgrade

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


def test_a_writable_file_ties_its_replica_only_if_it_is_written(container_lab):
    lab, project = container_lab, container_lab.project("s")
    text = """
x-quick: &quick {image: IMAGE, init: true, stop_grace_period: 1s, command: sleep 600}
services:
  reader: {<<: *quick, volumes: ["./nginx.conf:/x"]}
  writer: {<<: *quick, volumes: ["./app.yml:/x"]}
"""
    for name in ("nginx.conf", "app.yml"):
        (project / name).write_text("seed\n")
    lab.deploy("s", text)
    lab.inside("s_writer", "echo mine >> /x")
    (reader,), (writer,) = lab.running("s_reader"), lab.running("s_writer")
    home = writer["NodeName"]
    assert reader["NodeName"] == home

    jobs.drain(lab, home, deadline=1)
    wait(lambda: [a for a in lab.running("s_reader") if a["NodeName"] != home], "the move")
    wait(lambda: not lab.running("s_writer"), "the writer to stop")

    lab.nodes[home].stop()
    lab.deploy("s", text.replace("app.yml:/x", "app.yml:/x:ro"), "--detach")
    holds(lambda: not lab.running("s_writer"), "the writer to wait for its data", 1)
    lab.nodes[home].start()
    lab.roost("node", "eligibility", "--enable", home)
    assert lab.inside("s_writer", "cat /x").split() == ["seed", "mine"]


def content_of(lab, job):
    (task,) = lab.get(f"/v1/job/{job}")["TaskGroups"][0]["Tasks"]
    return task["Config"]["mount"][0]["project_options"]["content"]


def test_a_node_reads_only_the_content_of_what_it_runs(container_lab):
    lab = container_lab
    for name in ("a", "b"):
        (lab.project("s") / name).write_text(name)
    service = "{image: IMAGE, command: sleep 600, volumes: ['./%s:/x:ro']}"
    lab.deploy("s", f"services: {{a: {service % 'a'}, b: {service % 'b'}}}")
    (own,) = lab.running("s_a")

    def status(node_id, job):
        path = f"/v1/content/{content_of(lab, job)}?allocation={own['ID']}"
        return nodes[node_id]("GET", path).status

    nodes = {each: credential(lab, each) for each in (own["NodeID"], "another")}
    assert status(own["NodeID"], "s_a") == 200
    assert (status(own["NodeID"], "s_b"), status("another", "s_a")) == (403, 403)


@NEEDS_LAST_RELEASE
def test_a_folder_that_a_stack_of_the_last_release_uses_is_adopted_without_a_flag(tmp_path):
    text = """
services:
  db:
    image: IMAGE
    init: true
    stop_grace_period: 1s
    command: sh -c 'echo RELEASE >> /data/starts; sleep 600'
    volumes: ["./data:/data"]
"""
    with closing(ContainerLab(tmp_path, program=LAST_RELEASE)) as lab:
        lab.node_flags += ["--allow-host-path", str(lab.project("s"))]
        lab.add_nodes("a", "b")
        lab.deploy("s", text.replace("RELEASE", "old"))
        (first,) = lab.running("s_db")
        lab.program = ROOST
        upgrade(lab.server)
        lab.wait_for_leader()
        for node in lab.nodes.values():
            at = node.argv.index(str(lab.project("s")))
            del node.argv[at - 1 : at + 1]
            upgrade(node)
        (lab.project("s") / "data").mkdir()
        (lab.project("s") / "data/starts").write_text("project\n")

        assert "is on a node already" in lab.deploy("s", text.replace("RELEASE", "old"))
        assert [each["ID"] for each in lab.running("s_db")] == [first["ID"]]
        lab.deploy("s", text.replace("RELEASE", "new"))
        assert lab.inside("s_db", "cat /data/starts").split() == ["old", "new"]

        borrowing = text.replace("./data", str(lab.project("s") / "data"))
        assert "--allow-host-path" in lab.deploy("other", borrowing, exits=(2,))
