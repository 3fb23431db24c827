"""A job file's binds tie nothing, and `check` and `plan` say so."""

import pytest

JOB = """job "db" {
  %s
  group "db" {
    task "db" {
      driver = "docker"
      config {
        image   = "postgres"
        volumes = ["/srv/pg:/data", "/srv/conf:/conf:ro", "/etc/localtime:/etc/localtime"]
      }
    }
  }
}"""
PINNED = 'constraint {\n attribute = "${node.unique.name}"\n value = "n1"\n}'
WARNING = 'group "db" writes to its node\'s path "/srv/pg". If it moves'


def test_a_plan_warns_of_a_written_path(roost):
    printed = roost("job", "plan", "-", stdin=JOB % "", exits=1)
    assert WARNING in " ".join(printed.err.split())


@pytest.mark.parametrize(("setting", "notes"), [("", 1), (PINNED, 0), ('type = "system"', 0)])
def test_a_check_notes_it_unless_the_job_cannot_move(terminal, setting, notes):
    (terminal.home / "db.nomad").write_text(JOB % setting)
    (checked,) = terminal.json("check", "db.nomad")
    assert [WARNING in each["Message"] for each in checked["Notes"]] == [True] * notes
