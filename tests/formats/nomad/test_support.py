from pathlib import Path

import pytest

from roost.formats.nomad import review_job
from roost.formats.nomad.findings import noun_of
from roost.formats.nomad.support import DRIVER_SUPPORT, HONOURED, SUPPORT
from roost.model import limits
from roost.model.job import Group, Job
from roost.model.job.schema import settings
from roost.model.record import SECOND
from tests.formats.nomad.documents import in_group, in_task, job, task

MANUAL = Path(__file__).parents[3] / "docs/reference/job-settings.md"
CSI = {"AccessMode": "single-node-writer", "AttachmentMode": "file-system"}


def with_volume(job_type="service", **fields):
    """Each field goes to the group if that has such a setting, and else to its volume."""
    of_group = {s.json: fields.pop(s.json) for s in settings(Group) if s.json in fields}
    return in_group(job_type, Volumes={"v": {"Type": "host", "Source": "s"} | fields}, **of_group)


def with_check(service=(), **fields):
    check = {"Type": "http", "Path": "/", "Interval": SECOND, "Timeout": SECOND} | fields
    return in_group(
        Services=[{"Name": "web", "PortLabel": "80", "Checks": [check], **dict(service)}]
    )


def periodic(**fields):
    return job(Type="batch", Periodic=fields)


def with_template(data, **fields):
    return in_task(Templates=[{"EmbeddedTmpl": data, "DestPath": "local/a"} | fields])


def with_artifact(source, **options):
    return in_task(Artifacts=[{"GetterSource": source, "GetterOptions": options}])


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
        (with_volume(Type="csi", **CSI), 'volume "v": type "csi" is not supported yet'),
        (with_volume(AttachmentMode="block-device"), 'attachment_mode "block-device" is not'),
        (with_volume(Tasks=[task(VolumeMounts=[{"Volume": "v"}])]), "in ROOST_VOLUME_<name>"),
        (with_check(Type="grpc"), 'type "grpc" is not supported yet'),
        (with_volume(Type="csi", **CSI), "use a host volume"),
        (in_task(Vault={}), "read them in a template with nomadVar"),
        (in_group(Services=[{"Connect": {"Native": True}}]), "to an overlay network"),
        (job(Namespace="a/b"), 'namespace is "a/b"'),
        (periodic(Specs=["@daily", "61 * * * *"]), 'crons[1] "61 * * * *" is wrong'),
        (periodic(Specs=["@daily"], TimeZone="../Mars"), '"../Mars" is not a time zone'),
        (with_template("a\n{{ if }}"), "template 1: data is wrong at its line 2"),
        (with_template('\n\n[[ secret "a" ]]', LeftDelim="[[", RightDelim="]]"), "its line 3"),
        (with_template("{{.}}" * 50_001), "250,005 characters in its templates' actions"),
        (with_artifact("s3::https://user:hush@b/k"), 'source starts with "s3::"; Roost'),
        (with_artifact("b.s3.amazonaws.com/k"), "Roost fetches over HTTP(S) and git"),
        (with_artifact("https://b/k", aws_access_key_id="x"), "aws_access_key_id is for S3"),
        (in_group(Networks=[{"Mode": "none"}]), 'network 1: mode "none" is not supported yet'),
        (in_task(Vault={}), 'task "t": vault is not supported yet'),
        (in_task(Config={"command": "x", "cgroup_v2_override": "a"}), "v2_override is not"),
        (in_group(Services=[{"Connect": {"Native": True}}]), "connect is not supported yet"),
    ],
)
def test_a_job_that_would_run_wrongly_is_refused(document, message):
    [error] = review_job(document).errors
    assert message in error.message


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (in_task(Driver="qemu"), "no Roost node offers it, so the task will wait"),
        (with_check({"TaggedAddresses": {"a": "b"}}), "the catalogue does not keep it"),
        (with_check({"AddressMode": "alloc"}), "the usual address is used"),
        (with_check(AddressMode="alloc"), "checks go to their usual address"),
        (with_template("a", Perms="4755"), "perms has a setuid"),
        (job(Update={"Stagger": 5}), "update: stagger is not supported yet"),
        (job(Update={"MaxParallel": 0, "Canary": 1}), "canary has no effect"),
        (job(Update={"MaxParallel": 0, "AutoRevert": True}), "auto_revert has no effect"),
        (job(Migrate={"MaxParallel": 0}), "max_parallel is 0, so a drain"),
        (job(Type="sysbatch", Spreads=[{"Attribute": "a"}]), "no effect on a sysbatch job"),
        (with_volume(Sticky=True, Disconnect={"Replace": True}), "replace has no effect"),
        (in_task(Resources={"IOPS": 1}), "iops is deprecated, and ignored"),
        (in_task(Resources={"Networks": [{}]}), "network is deprecated; move it to the group"),
    ],
)
def test_a_job_that_runs_properly_without_a_setting_is_warned(document, message):
    review = review_job(document)
    [warning] = review.warnings
    assert review.errors == ()
    assert message in warning.message


@pytest.mark.parametrize(
    "document",
    [
        job(Type="system", NodePool="edge", Update={"Canary": 100}),
        job(UI={"Description": "A shop", "Links": [{"Label": "Help", "Url": "https://a.test"}]}),
        job(Type="sysbatch", Namespace="prod", ParameterizedJob={"Payload": "required"}),
        periodic(Specs=["30 2 * * *"], TimeZone="Europe/Paris", ProhibitOverlap=True),
        with_template('{{ key "a" }}', Envvars=True),
        with_template("{{ left alone", LeftDelim="[[", RightDelim="]]"),
        with_artifact("https://s3.amazonaws.com/b/k.tgz", checksum="sha256:00"),
        with_check({"Tags": ["a"], "Meta": {"a": "b"}}, Type="script", Command="x", TaskName="t"),
        in_task(Leader=True, Lifecycle={"Hook": "poststart"}),
        with_check(Protocol="https", CheckRestart={"Limit": 3}),
        job(Migrate={"MaxParallel": 2}, Update={"HealthCheck": "manual"}),
        in_group(Disconnect={"LostAfter": 5, "Replace": False, "Reconcile": "keep_original"}),
        in_group(Disconnect={"StopOnClientAfter": 5}, EphemeralDisk={"Sticky": True}),
        with_volume(Sticky=True, AccessMode="single-node-single-writer"),
        with_volume(PerAlloc=True, ReadOnly=True, AttachmentMode="file-system"),
    ],
)
def test_what_is_honoured_gets_no_word(document):
    review = review_job(document)
    assert (review.errors, review.warnings) == ((), ())


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (job(Type="system", Update={"Canary": 101}), "canary is 101"),
        (job(Update={"ProgressDeadline": 60 * SECOND}), "it must be less than progress_deadline"),
        (job(Migrate={"HealthyDeadline": 5}), "it must be less than healthy_deadline"),
        (with_volume(Sticky=True, PerAlloc=True), "per_alloc cannot be used with sticky"),
        (with_volume("system", Sticky=True), "sticky is not for system jobs"),
        (with_volume("sysbatch", Sticky=True), "sticky is not for sysbatch jobs"),
        (with_check(Protocol="ftp"), 'protocol is "ftp"'),
        (in_group("system", Count=2), "count is 2"),
        (in_group("sysbatch", Count=2), "count is 2"),
        (in_group(Volumes={"a=b": {"Type": "host", "Source": "s"}}), 'cannot hold "="'),
    ],
)
def test_a_policy_that_cannot_work_is_refused_by_name(document, message):
    assert message in review_job(document).errors[0].message


def support_rows():
    """The manual's two tables: what is honoured, by block, and then all the rest."""
    blocks = {Job: "job"} | reached(Job, lambda row: True)
    tables = {
        blocks[block]: {noun_of(s): rows[s.field] for s in settings(block) if s.field in rows}
        for block, rows in SUPPORT.items()
    } | {f"config ({driver})": rows for driver, rows in DRIVER_SUPPORT.items()}
    honoured, others = [], []
    for block, rows in tables.items():
        if names := [f"`{name}`" for name, gap in rows.items() if gap is HONOURED]:
            honoured.append(f"| `{block}` | {', '.join(names)} |")
        for name, gap in rows.items():
            if gap is not HONOURED:
                allowed = ", ".join(f"`{value}`" for value in gap.unless if isinstance(value, str))
                setting = f"`{block.split()[0]}.{name}`" + (
                    f" other than {allowed}" if allowed else ""
                )
                setting += f", except {gap.exception.words}" if gap.exception else ""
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
