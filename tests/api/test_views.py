"""The real `nomad` command line reads the views, and crashes on a field that it misses."""

import re

import pytest

from tests.conformance.cluster import wait

pytestmark = pytest.mark.needs_nomad

JOB = """
job "web" {
  update {
    canary           = 1
    min_healthy_time = "10ms"
  }
  group "g" {
    network {
      port "http" {}
    }
    task "t" {
      driver = "raw_exec"
      config {
        command = "/bin/sh"
        args    = ["-c", "echo release %d; sleep 600"]
      }
      resources {
        network {
          port "older" {}
        }
      }
    }
  }
}
"""
SCRIPT = [
    ("status", r"web +service +50 +running"),
    ("job status -verbose -evals web", r"job-register +complete"),
    ("job inspect web", r'"Version": 1'),
    ("job inspect -hcl web", r"echo release 1; sleep"),
    ("job history -p web", r'release 0; sleep 600" => "echo release 1'),
    ("job deployments web", r"0 +successful"),
    ("job allocs web", r"g +1 +run +running"),
    ("deployment list", r"requires manual promotion"),
    ("deployment status {deployment}", r"g +false +1 +1 +1 +1 +0"),
    ("deployment pause {deployment}", r"paused"),
    ("deployment resume -detach {deployment}", r"resumed"),
    ("eval list", r"deployment-watcher +web"),
    ("eval status -verbose {EvalID}", r"Placed Allocations"),
    ("alloc status -stats {ID}", r"(?s)\*http +yes +\S+:\d+.*older: \S+:\d+.*RSS"),
    ("alloc status -verbose {ID}", r"Placement Metrics\nNode +placement +final score"),
    ("alloc logs {ID}", r"^release 1\n"),
    ("status {NodeID}", r"Name += n1"),
    ("node status -verbose {NodeID}", r"raw_exec +true +true"),
    ("node status -stats {NodeID}", r"Host Resource Utilization\n.*\n.*MHz +\S+ \w+/.*iB/"),
    ("server members", r"alive +true"),
    ("deployment promote -detach {deployment}", r"Evaluation ID"),
    ("job scale -detach web 2", r"Evaluation ID"),
    ("job scaling-events web", r"g +2 +1"),
    ("job eval -detach web", r"Created eval"),
    ("alloc stop -detach {ID}", r"^[0-9a-f-]{36}"),
    ("job revert -detach web 0", r"Evaluation ID"),
    ("job promote -detach web", r"Evaluation ID"),
    ("job revert -detach web 1", r"Evaluation ID"),
    ("deployment fail -detach {deployment}", r"failed"),
    ("job stop -detach web", r"^[0-9a-f-]{36}"),
    ("job start -detach web", r"Evaluation ID"),
]


def test_the_nomad_command_line_follows_a_job_through_its_life(one_node):
    def deployment():
        return one_node.get("/v1/job/web/deployment")

    def become_healthy():
        wait(lambda: deployment()["TaskGroups"]["g"]["HealthyAllocs"], "a healthy allocation")

    for release in (0, 1):
        one_node.nomad("job", "run", "-detach", "-", stdin=JOB % release)
        become_healthy()
    (canary,) = one_node.running("web", JobVersion=1)
    prefixes = {key: canary[key][:8] for key in ("ID", "EvalID", "NodeID")}
    for command, expected in SCRIPT:
        if "promote" in command:
            become_healthy()
        words = command.format(deployment=deployment()["ID"][:8], **prefixes).split()
        said = one_node.nomad(*words, timeout=30)
        assert re.search(expected, said), f"nomad {command}:\n{said}"
