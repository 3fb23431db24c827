from pathlib import Path

import pytest

from roost.formats.nomad import review_job
from roost.formats.nomad.findings import noun_of
from roost.formats.nomad.support import HONOURED, RAW_EXEC_SUPPORT, SUPPORT
from roost.model import limits
from roost.model.job import Job
from roost.model.job.schema import settings
from tests.formats.nomad.documents import in_group, in_task, job

MANUAL = Path(__file__).parents[3] / "docs" / "job-settings.md"


def reached(block, passes):
    """The blocks within `block`, by name, going only through the rows that `passes`."""
    found = {}
    for setting in settings(block):
        if setting.block and passes(SUPPORT.get(block, {}).get(setting.field)):
            found |= {setting.block: noun_of(setting)} | reached(setting.block, passes)
    return found


def test_every_setting_is_honoured_or_reported():
    for block in {Job, *reached(Job, lambda row: row is HONOURED)}:
        assert set(SUPPORT.get(block, ())) == {each.field for each in settings(block)}, block


def test_every_row_names_a_setting():
    for block, rows in SUPPORT.items():
        assert set(rows) <= {setting.field for setting in settings(block)}, block


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (job(Type="system"), 'job "j": type "system" is not supported yet'),
        (job(Namespace="prod"), 'namespace "prod" is not supported yet'),
        (in_group(Networks=[{"Mode": "bridge"}]), 'network 1: mode "bridge" is not supported yet'),
        (in_task(Vault={}), 'task "t": vault is not supported yet'),
        (in_task(Artifacts=[{"GetterSource": "x"}]), "artifact 1 is not supported yet"),
        (in_task(Config={"command": "x", "denied_envvars": ["A"]}), "config.denied_envvars is not"),
        (in_group(Disconnect={"Replace": False}), "replace false is not supported yet"),
        (in_group(Services=[{"Connect": {"Native": True}}]), "connect is not supported yet"),
    ],
)
def test_a_job_that_would_run_wrongly_is_refused(document, message):
    [error] = review_job(document).errors
    assert message in error.message


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (in_task(Driver="docker"), "no Roost node offers it, so the task will wait"),
        (in_group(Services=[{"Name": "web"}]), 'service "web" is not supported yet'),
        (job(Migrate={"MaxParallel": 2}), 'job "j": migrate is not supported yet'),
        (in_task(Resources={"IOPS": 1}), "iops is deprecated, and ignored"),
        (in_task(Resources={"Networks": [{}]}), "network is deprecated; move it to the group"),
    ],
)
def test_a_job_that_runs_properly_without_a_setting_is_warned(document, message):
    review = review_job(document)
    [warning] = review.warnings
    assert review.errors == ()
    assert message in warning.message


def support_rows():
    """The manual's two tables: what is honoured, by block, and then all the rest."""
    blocks = {Job: "job"} | reached(Job, lambda row: True)
    tables = {
        blocks[block]: {noun_of(s): rows[s.field] for s in settings(block) if s.field in rows}
        for block, rows in SUPPORT.items()
    } | {"config": RAW_EXEC_SUPPORT}
    honoured, others = [], []
    for block, rows in tables.items():
        if names := [f"`{name}`" for name, gap in rows.items() if gap is HONOURED]:
            honoured.append(f"| `{block}` | {', '.join(names)} |")
        for name, gap in rows.items():
            if gap is not HONOURED:
                allowed = ", ".join(f"`{value}`" for value in gap.unless if isinstance(value, str))
                setting = f"`{block}.{name}`" + (f" other than {allowed}" if allowed else "")
                others.append(f"| {setting} | {gap.severity} | {gap.consequence} |")
    return honoured + others


def test_the_manual_has_the_same_rows():
    written = [line for line in MANUAL.read_text().splitlines() if line.startswith("| `")]
    assert written == support_rows()


def test_the_manual_gives_every_limit():
    table = MANUAL.read_text().partition("## Limits")[2]
    written = [line.split("|")[2].strip() for line in table.splitlines() if line.startswith("| ")]
    values = [f"{value:,}" for name, value in vars(limits).items() if name.startswith("MAX_")]
    assert written[1:] == values
