"""Job files read as the real `nomad job run -output` reads them: nothing missing or invented."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from roost.formats.hcl.functions import all_functions
from roost.formats.jobfile import read_job_file
from roost.model import job
from roost.model.job.schema import Shape, label_of, settings
from roost.model.problem import InvalidJob

pytestmark = pytest.mark.needs_nomad

SAMPLES = Path(__file__).parent / "samples"


def nomad_reads(path, variables=None, files=(), environment=None):
    flags = [f"-var={name}={value}" for name, value in (variables or {}).items()]
    done = subprocess.run(
        [shutil.which("nomad"), "job", "run", "-output", *flags]
        + [f"-var-file={file}" for file in files]
        + [path.name],
        cwd=path.parent,
        env={"HOME": str(Path.home()), **(environment or {})},
        capture_output=True,
        timeout=60,
    )
    return significant(json.loads(done.stdout)["Job"]) if done.returncode == 0 else None


def roost_reads(path, variables=None, files=(), environment=None):
    file = read_job_file(
        path.read_bytes(),
        path.name,
        variables=variables or {},
        variable_files=[(each.name, each.read_bytes()) for each in files],
        environment=environment or {},
        folder=path.parent,
    )
    return significant(file.document)


def significant(value):
    """Without the keys that hold nothing, and with bools that no number equals."""
    if isinstance(value, dict):
        return {k: significant(v) for k, v in value.items() if v not in (None, "", [])}
    if isinstance(value, list):
        return [significant(item) for item in value]
    return ("bool", value) if isinstance(value, bool) else value


@pytest.mark.parametrize("name", ["language", "functions", "forms"])
def test_a_sample_reads_as_in_nomad(name):
    path = SAMPLES / f"{name}.nomad.hcl"
    assert roost_reads(path) == nomad_reads(path)


@pytest.mark.parametrize(
    "variables", [{}, {"environment": "production", "debug": "true", "memory": "33"}]
)
def test_generated_groups_read_as_in_nomad(variables):
    inputs = (
        SAMPLES / "generated.nomad.hcl",
        variables,
        [SAMPLES / "generated.vars.hcl"],
        {"NOMAD_VAR_owner": "loses", "NOMAD_VAR_region": "eu", "NOMAD_VAR_unknown": "1"},
    )
    assert roost_reads(*inputs) == nomad_reads(*inputs)


def test_the_sample_calls_every_function_with_a_fixed_result():
    text = (SAMPLES / "functions.nomad.hcl").read_text()
    uncalled = {name for name in all_functions() if f"{name}(" not in text}
    assert uncalled == {"bcrypt", "rsadecrypt", "uuidv4"}


LEFT_OUT = [
    (job.Scaling, "type"),  # It is fixed.
    (job.Network, "reserved_ports"),  # Nomad drops them if there is a `port` too.
    (job.SidecarTask, "resources"),  # Nomad does not sort its ports into reserved and dynamic.
    # These are Roost's own.
    *((job.Group, name) for name in ("depends_on", "rollback", "may_finish", "backup")),
    (job.UpdateStrategy, "order"),
    *((job.Network, name) for name in ("aliases", "address")),
    (job.VolumeMount, "subpath"),
    *((job.Port, name) for name in ("protocol", "count")),
    (job.VolumeRequest, "provision"),
]


def body_of(block, *, filled):
    """Every block that can stand in `block`, with all settings or with the required ones only."""
    required = {job.Scaling: "max", job.Action: "command", job.Lifecycle: "hook"}.get(block)
    lines = []
    for setting in settings(block):
        if setting.hcl is None or setting.label or (block, setting.hcl) in LEFT_OUT:
            continue
        if setting.block:
            labelled = label_of(setting.block) or setting.field == "scaling_policies"
            inner = body_of(setting.block, filled=filled)
            lines.append(f"{setting.hcl} {'cpu' if labelled else ''} {{\n{inner}\n}}")
        elif filled or setting.hcl == required:
            lines.append(example_of(setting))
    return "\n".join(lines)


def example_of(setting):
    examples = {str: f'"{setting.hcl}"', int: "7", bool: "true", list: '["a"]', object: "1"}
    value = '"7s"' if setting.is_duration else examples[setting.item]
    if setting.hcl == "args" and setting.shape is Shape.MAP:
        return f"args = {{ key = {value} }}"
    if setting.shape is Shape.MAP:
        return f"{setting.hcl} {{ key = {value} }}"
    return f"{setting.hcl} = {f'[{value}]' if setting.shape is Shape.LIST else value}"


@pytest.mark.parametrize("filled", [False, True], ids=["empty", "filled"])
def test_every_declared_block_and_setting_reads_as_in_nomad(tmp_path, filled):
    path = tmp_path / "job.hcl"
    path.write_text(f'job "all" {{\n{body_of(job.Job, filled=filled)}\n}}')
    assert roost_reads(path) == nomad_reads(path)


REFUSED = [
    "1 + true", '"a" < "b"', '!"TRUE"', "0 / 0", "true ? 1 : false", "true ? 1 : [1]",
    "false && [][0]", "[1][1]", "[1][-1]", "[1][0.5]", "{ a = 1 }.b", "{ a.b = 1 }", "[[1]].0.0",
    "setunion([1])[0]", "{ for v in [1, 1] : v => v }", "[for x in FOO : x]", "FOO[*].a",
    '"${null}x"', '"${[1]}x"', r'"\x41"', '"%{if true}"', ".5", "0x10", "var.absent",
    'length("abc")', "upper(null)", "upper()", 'format("%d", 1.5)', 'format("%s", 1, 2)',
    "slice([1], 0, 2)", "concat(setunion([1]), [2])", "range(1, 5, -1)", 'tostring("a")',
    'cidrhost("10.0.0.0/24", 256)', 'formatdate("x", "2018-01-02T00:04:05Z")', 'yamldecode("")',
    "convert([1], list)", 'regex_replace("a", "(?=a)", "")', 'fileexists(".")',
]  # fmt: skip


@pytest.mark.parametrize("expression", REFUSED)
def test_what_nomad_refuses_is_refused(tmp_path, expression):
    path = tmp_path / "job.hcl"
    path.write_text(f'job "x" {{\n  name = jsonencode({expression})\n}}')
    assert nomad_reads(path) is None
    with pytest.raises(InvalidJob, match=r"job\.hcl:2: "):
        roost_reads(path)
