import pytest

from roost.model.job import BackupPolicy

FILE = """
services:
  db:
    image: app
    volumes: ["data:/data"]
    x-roost-backup: {}
volumes:
  data:
"""


@pytest.mark.parametrize(
    ("given", "policy"),
    [
        ("{}", BackupPolicy()),
        ("{schedule: '@hourly', keep: 3}", BackupPolicy(schedule="@hourly", keep=3)),
        ("{command: dump > out}", BackupPolicy(command=("/bin/sh", "-ec", "dump > out"))),
        ("{command: [dump, a b]}", BackupPolicy(command=("dump", "a b"))),
    ],
)
def test_the_extension_becomes_the_groups_backup_block(compose, given, policy):
    assert compose.jobs(FILE.format(given))["db"].groups[0].backup == policy
