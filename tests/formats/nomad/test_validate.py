import pytest

from roost.formats.nomad import review_job
from roost.model.record import HOUR, MINUTE, SECOND
from tests.formats.nomad.documents import group, in_group, in_task, job, task


def rule(operator, value="", attribute="${meta.a}", **more):
    return [{"LTarget": attribute, "Operand": operator, "RTarget": value, **more}]


def static(**ports):
    return [{"ReservedPorts": [{"Label": k, "Value": v} for k, v in ports.items()]}]


def dynamic(*labels):
    return [{"DynamicPorts": [{"Label": label} for label in labels]}]


def spread(*percents):
    targets = [{"Value": f"r{n}", "Percent": percent} for n, percent in enumerate(percents)]
    return [{"Attribute": "${meta.rack}", "SpreadTarget": targets}]


def limited(**fields):
    return in_group(ReschedulePolicy={"Unlimited": False, "Attempts": 3, **fields})


def volume(**fields):
    return in_group(Volumes={"v": {"Type": "host", "Source": "s", **fields}})


def provisioned(**ways):
    return {name: {"Type": "host", "Source": "s", "Provision": way} for name, way in ways.items()}


def template(**fields):
    return in_task(Templates=[{"EmbeddedTmpl": "x", "DestPath": "local/x", **fields}])


def check(**fields):
    checks = [{"Type": "tcp", "Interval": SECOND, "Timeout": SECOND, **fields}]
    return in_group(Networks=dynamic("p"), Services=[{"PortLabel": "p", "Checks": checks}])


def raw_exec(**config):
    return in_task(Config={"command": "x", **config})


REFUSED = {
    "the job: id is missing": job(ID=""),
    'id is "a b"; it cannot hold a space': job(ID="a b"),
    "name is 256 bytes long, over the limit of 255": job(Name="é" * 128),
    'job "j": priority is 500; it must be from 1 to 100': job(Priority=500),
    'did you mean "batch"?': job(Type="bacth"),
    "datacenters[1] is empty": job(Datacenters=["a", ""]),
    'job "j" has no group': job(TaskGroups=[]),
    'group "g" has the same name as an earlier one': job(TaskGroups=[group(), group()]),
    "periodic is for batch and sysbatch jobs": job(Periodic={"Specs": ["@daily"]}),
    "needs either cron or crons": job(Type="batch", Periodic={"TimeZone": "UTC"}),
    "which is in meta_required too": job(
        Type="batch", ParameterizedJob={"MetaRequired": ["a"], "MetaOptional": ["a"]}
    ),
    'group "g": count is -1; it cannot be negative': in_group(Count=-1),
    'group "g" has no task': in_group(Tasks=[]),
    "more than one leader": in_group(Tasks=[task(Leader=True), task(Name="u", Leader=True)]),
    "count is 9; its scaling block allows 1 to 3": in_group(Count=9, Scaling={"Min": 1, "Max": 3}),
    "max must be set, and at least min (1)": in_group(Scaling={"Min": 1}),
    "a system job runs once on each node": in_group("system", Count=2),
    "update is not for batch jobs": in_group("batch", Update={"MaxParallel": 1}),
    "size is 5; it must be at least 10": in_group(EphemeralDisk={"SizeMB": 5}),
    "per_alloc cannot be used with sticky": volume(Sticky=True, PerAlloc=True),
    'provision is "always"': volume(Provision="always"),
    "provision is for host volumes only": volume(Type="csi", Provision="once"),
    "per_alloc cannot be used with provision": volume(Provision="per-slot", PerAlloc=True),
    "a volume's name is up to 128 letters": volume(Provision="once", Source="a/b"),
    'a system job runs on every node, so use "per-node"': in_group(
        "system", Volumes=provisioned(v="once")
    ),
    "with a count above 1, that needs read_only": in_group(Count=2, Volumes=provisioned(v="once")),
    "asks for that source in another way": in_group(Volumes=provisioned(v="once", w="per-node")),
    "needs read_only = true": volume(AccessMode="single-node-reader-only"),
    'port "a" is declared more than once': in_group(Networks=dynamic("a", "a")),
    'static is 80; port "a" has that number already': in_group(Networks=static(a=80, b=80)),
    'task "t", resources, network 1, port "b": static is 80': in_group(
        Networks=static(a=80), Tasks=[task(Resources={"Networks": static(b=80)})]
    ),
    "static is 70000; it must be from 1 to 65535": in_group(Networks=static(a=70000)),
    'restart: mode is "never"': in_group(RestartPolicy={"Mode": "never"}),
    "too short for 9 attempts": in_group(RestartPolicy={"Attempts": 9, "Interval": MINUTE}),
    "needs unlimited = false": in_group(ReschedulePolicy={"Attempts": 1}),
    "delay is 1s; it must be at least 5s": in_group(ReschedulePolicy={"Delay": SECOND}),
    "3 attempts, whose delays take 1m30s": limited(Interval=MINUTE, DelayFunction="constant"),
    "3 attempts, whose delays take 3m30s": limited(Interval=MINUTE),
    "less than healthy_deadline (5m0s)": in_group(Update={"MinHealthyTime": HOUR}),
    "less than progress_deadline (10m0s)": in_group(Update={"HealthyDeadline": HOUR}),
    "auto_promote needs a canary": in_group(Update={"AutoPromote": True}),
    "percentage of nodes": in_group("system", Update={"Canary": 101}),
    "cannot be used with lost_after": in_group(Disconnect={"LostAfter": 1, "StopOnClientAfter": 1}),
    'did you mean "regexp"?': job(Constraints=rule("regex", "a")),
    "in RE2's syntax (missing ))": job(Constraints=rule("regexp", "(a")),
    "in RE2's syntax (invalid perl operator)": job(Affinities=rule("regexp", "(?=a)")),
    "not a version constraint": job(Constraints=rule("version", "=> 1")),
    "not a semver constraint": job(Constraints=rule("semver", "~> 1.2")),
    "is_set takes none": job(Constraints=rule("is_set", "x")),
    "constraint 1: value is missing": job(Constraints=rule("=")),
    "a number of allocations": job(Constraints=rule("distinct_property", "0")),
    'did you mean "${node.class}"?': job(Constraints=rule("=", "a", "${node.klass}")),
    "not in a task": in_task(Constraints=rule("distinct_hosts")),
    "weight is 0": job(Affinities=rule("=", "a", Weight=0)),
    "add up to 110 percent": job(Spreads=spread(60, 50)),
    "driver is missing": in_task(Driver=""),
    'did you mean "SIGTERM"?': in_task(KillSignal="term"),
    "longer than the update's progress_deadline": in_task(KillTimeout=HOUR),
    'env["A=B"] cannot be a variable': in_task(Env={"A=B": "1"}),
    "env.A holds a NUL character": in_task(Env={"A": "\0"}),
    "meta.a holds a NUL character": job(Meta={"a": "\0"}),
    "over a process's limit": in_task(Env={"A": "x" * 200_000}),
    "cpu is 0; it must be at least 1": in_task(Resources={"CPU": 0}),
    "memory is 9; it must be at least 10": in_task(Resources={"MemoryMB": 9}),
    "at least memory (300)": in_task(Resources={"MemoryMaxMB": 200}),
    "logs can take 300 MB": in_task(LogConfig={"MaxFiles": 30}),
    "config.command is missing": in_task(Config={}),
    'config.arg is not a setting of raw_exec; did you mean "args"?': raw_exec(arg=[]),
    "config.args must be a list of text": raw_exec(args="-v"),
    "config.args[1] must be text": raw_exec(args=["a", ["b"]]),
    "it must be an absolute path": raw_exec(work_dir="here"),
    'destination is "../../../x"; it leads out': template(DestPath="../../../x"),
    "needs data or a source": template(EmbeddedTmpl=""),
    "an octal mode": template(Perms="rw"),
    "artifact 1: source is missing": in_task(Artifacts=[{}]),
    "no such volume": in_task(VolumeMounts=[{"Volume": "v"}]),
    "letters, digits and inner hyphens": in_group(Services=[{"Name": "a_b"}]),
    "no network has that port": in_task(Services=[{"PortLabel": "http"}]),
    "path is missing": check(Type="http"),
    "interval is 0s; it must be at least 1s": check(Interval=0),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_bad_job_is_refused_with_its_cause(message):
    review = review_job(REFUSED[message])
    assert review.job is None
    assert [e for e in review.errors if message in e.message], review.errors


@pytest.mark.parametrize("name", ["alloc", ".", "..", "../../x", "a/b", "a\\b", "a\0", "x" * 201])
def test_a_task_name_cannot_leave_or_collide_in_the_allocations_folder(name):
    [error] = review_job(in_task(Name=name)).errors
    assert error.path == ("TaskGroups", 0, "Tasks", 0, "Name")


@pytest.mark.parametrize(
    "document",
    [
        job(Type="batch", Datacenters=["eu-*"], NodePool="all"),
        job(Constraints=rule("version", "~> 1.2, != 1.2.5-rc.1") + rule("regexp", r"^\d+$")),
        job(Constraints=rule("distinct_hosts", "true", "") + rule("distinct_property")),
        job(Affinities=rule("set_contains_any", "a,b", Weight=-100), Spreads=spread(60, 40)),
        in_group(Count=0, Scaling={"Max": 3}, Networks=static(a=80, b=81)),
        in_group(Update={"Canary": 1, "AutoPromote": True, "ProgressDeadline": 0}),
        in_group(ReschedulePolicy={"Attempts": 0, "Unlimited": False}),
        in_task(RestartPolicy={"Attempts": 9, "Interval": MINUTE}),
        in_task(Name="my task.1", KillSignal="sigint", Env={"a.b": "="}),
        raw_exec(args=["-p", 80], work_dir="${NOMAD_TASK_DIR}"),
    ],
)
def test_a_good_job_passes_without_a_word(document):
    review = review_job(document)
    assert (review.errors, review.warnings) == ((), ())


def test_tasks_may_each_have_an_older_port_of_one_name():
    tasks = [task(Name=name, Resources={"Networks": dynamic("http")}) for name in "ab"]
    assert review_job(in_group(Tasks=tasks)).errors == ()


def test_growing_delays_that_just_overrun_their_interval_get_a_warning():
    review = review_job(limited(Interval=3 * MINUTE))
    assert review.errors == ()
    assert "whose delays take 3m30s" in review.warnings[0].message
