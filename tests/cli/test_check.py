import pytest

JOB = """job "web" {
  %s
  group "web" {
    task "web" {
      driver = "docker"
      config { image = "nginx" }
    }
  }
}"""
STACK = "services:\n  web:\n    image: nginx\n"


@pytest.fixture
def write(terminal):
    def write(files):
        for name, text in files.items():
            (terminal.home / name).parent.mkdir(parents=True, exist_ok=True)
            (terminal.home / name).write_text(text)

    return write


def verdicts(terminal, *paths, exits=0):
    results = terminal.json("check", *paths, exits=exits)
    return {" + ".join(each["Files"]): each["Verdict"] for each in results}


def test_each_file_gets_a_verdict_with_its_reasons(terminal, write):
    write(
        {
            "a.nomad": JOB % "",
            "b.nomad": JOB % "all_at_once = true",
            "c.nomad": JOB % "priorty = 1",
            "compose.yaml": STACK + "    user: a$NOT_SET\n",
            "stack.yml": "services:\n  app:\n    runtime: kata\n    image: app\n",
        }
    )
    lines = terminal("check", ".", exits=1).out.splitlines()
    starts = [
        "compose.yaml: needs set-up",
        "  need: a value for NOT_SET, in the environment or in .env",
        '  note: line 4: services.web.user: the variable "NOT_SET" is not set',
        "a.nomad: runs as it is",
        "b.nomad: runs with differences",
        '  difference: line 2: job "web": all_at_once is not supported',
        "c.nomad: needs a change",
        '  change: line 2: no setting "priorty"',
        "stack.yml: needs a change",
        "  change: line 3: services.app.runtime: is not supported",
        "",
        "5 files: 1 to run as written, 1 with differences, 1 to set up for, 2 to change.",
    ]
    assert [line[: len(start)] for line, start in zip(lines, starts, strict=True)] == starts


def test_differences_alone_are_no_failure(terminal, write):
    write({"job": JOB % "all_at_once = true"})
    (result,) = terminal.json("check", "job", "./job")
    assert (result["Kind"], result["Verdict"], result["Changes"]) == ("job", "differs", [])
    assert [(each["File"], each["Line"]) for each in result["Differences"]] == [("job", 2)]


def test_a_job_that_no_node_could_run_needs_a_change(terminal, write):
    write({"vm.nomad": (JOB % "").replace("docker", "qemu")})
    assert verdicts(terminal, ".", exits=1) == {"vm.nomad": "needs-change"}


def test_a_folder_is_searched_for_jobs_and_stacks_and_nothing_else(terminal, write):
    write(
        {
            "x/jobs/web.hcl": JOB % 'meta { note = file("note.txt") }',
            "x/jobs/note.txt": "beside the job",
            "x/jobs/agent.hcl": 'data_dir = "/var/lib/nomad"',
            "x/monitoring.yml": STACK,
            "x/pipeline.yml": "image: a\nservices:\n  - postgres\n",
            "x/traefik.yml": "http:\n  services: {}\n",
            "x/.git/compose.yaml": "",
            "x/node_modules/compose.yaml": "",
        }
    )
    (terminal.home / "x/loop").symlink_to(".")
    assert verdicts(terminal, "x") == {"x/monitoring.yml": "runs", "x/jobs/web.hcl": "runs"}


def test_the_parts_of_a_project_are_checked_together(terminal, write):
    write(
        {
            "compose.yaml": STACK + "    extends: {file: common.yml, service: base}\n",
            "compose.override.yaml": "services: {web: {user: a}}",
            "compose.prod.yaml": "services: {web: {deploy: {replicas: 2}}}",
            "common.yml": "services:\n  base: {deploy: {replicas: 1}}\n",
        }
    )
    assert verdicts(terminal, ".") == {
        "compose.yaml + compose.override.yaml": "runs",
        "compose.yaml + compose.prod.yaml": "runs",
    }


def test_services_behind_a_profile_are_checked_too(terminal, write):
    write({"compose.yaml": STACK + "  tool: {image: a, runtime: kata, profiles: [tools]}"})
    assert verdicts(terminal, "compose.yaml", exits=1) == {"compose.yaml": "needs-change"}


def test_finding_nothing_is_a_failure(terminal):
    assert "no job file or Compose file is in ." in terminal("check", ".", exits=1).err
    assert "'missing' does not exist" in terminal("check", "missing", exits=1).err


def test_a_job_is_found_however_it_was_saved(terminal):
    text = "# Café\n" + JOB % ""
    (terminal.home / "windows.hcl").write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    (terminal.home / "mac.hcl").write_bytes(text.replace("\n", "\r").encode())
    (terminal.home / "latin.hcl").write_bytes(text.encode("latin-1"))
    found = verdicts(terminal, ".", exits=1)
    assert found == {"windows.hcl": "runs", "mac.hcl": "runs", "latin.hcl": "needs-change"}
