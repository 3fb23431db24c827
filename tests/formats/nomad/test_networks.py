"""Network modes, ingress ports and the exec driver, from a job's JSON to its review."""

import pytest

from roost.formats.nomad import review_job
from roost.model.record import SECOND
from tests.formats.nomad.documents import group, in_group, in_task, job, task

CHECK = {"Type": "tcp", "Interval": SECOND, "Timeout": SECOND, "AddressMode": "alloc"}

HOST_CHECK = {"Type": "tcp", "Interval": 10**9, "Timeout": 10**9, "AddressMode": "host"}


def modes(*names, **fields):
    return in_group(Networks=[{"Mode": name, **fields} for name in names])


def network(mode="overlay/app", **port):
    kind = "ReservedPorts" if "Value" in port else "DynamicPorts"
    return {"Mode": mode, kind: [{"Label": "p", "HostNetwork": "ingress"} | port]}


def publishing(mode="overlay/app", **port):
    return in_group(Networks=[network(mode, **port)])


def two_groups(first, second):
    return job(TaskGroups=[group(Name="a", Networks=[first]), group(Name="b", Networks=[second])])


def serving(mode, **service):
    return in_group(Networks=[{"Mode": mode}], Services=[{"Name": "web"} | service])


def confined(**config):
    return in_task(Driver="exec", Config={"command": "x"} | config)


def java(**config):
    return in_task(Driver="java", Config=config)


def image(name="t", **config):
    return task(Name=name, Driver="docker", Config={"image": "x"} | config)


def with_images(*tasks, mode=""):
    ports = [{"Label": "http", "To": 80}, {"Label": "admin", "To": 80}]
    return in_group(Networks=[{"Mode": mode, "DynamicPorts": ports}], Tasks=list(tasks))


def mounting(**mount):
    mounts = [{"Volume": "v", "Destination": "/srv"} | mount]
    volumes = {"v": {"Type": "host", "Source": "s"}}
    return in_group(Volumes=volumes, Tasks=[task(Driver="exec", VolumeMounts=mounts)])


@pytest.mark.parametrize(
    "document",
    [
        modes("bridge", Hostname="db-${NOMAD_ALLOC_INDEX}", DNS={"Servers": ["10.0.0.2"]}),
        modes("overlay/front", "overlay/back.v2"),
        modes("overlay/app", Aliases=["db", "My_DB.example.org", "db${ROOST_REPLICA}"]),
        publishing("host", HostNetwork="loopback"),
        publishing("bridge", HostNetwork="${meta.uplink}"),
        with_images(image(ports=["http", "admin"])),
        publishing(To=80),
        publishing("bridge", Value=8080),
        two_groups(network(To=80), network(To=80)),
        serving("overlay/app", Name="${JOB}-${TASKGROUP}"),
        serving("bridge", Name="web-${meta.a}", PortLabel="80", Checks=[CHECK]),
        confined(args=[1], work_dir="/local", pid_mode="host", ipc_mode="private"),
        confined(cap_drop=["all"], cap_add=["CAP_CHOWN", "net_bind_service"]),
        java(jar_path="local/a.jar", jvm_options=["-Xmx64m"], args=[1], pid_mode="host"),
        java(**{"class": "Main", "class_path": "local"}),
        mounting(ReadOnly=True),
    ],
)
def test_what_is_honoured_gets_no_word(document):
    review = review_job(document)
    assert (review.errors, review.warnings) == ((), ())


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (publishing(Value=53, Protocol="sctp"), 'it must be "tcp" or "udp"'),
        (publishing(To=80, Count=2), "needs static"),
        (publishing(Value=53, Count=-1), "it must be from 1 to 65483"),
        (publishing(Value=53, To=65535, Count=2), "it must be from 1 to 1"),
        (two_groups(network(Value=50, Count=9), network(Value=53)), "has that number"),
        (modes("cni/weave"), 'mode "cni/weave" is not supported yet'),
        (modes("overlay"), '"overlay/NAME"'),
        (modes("overlay/"), "a network's name is up to 63"),
        (modes("overlay/a/b"), "a network's name is up to 63"),
        (modes("overlay/ingress"), 'host_network = "ingress"'),
        (modes("overlay/a", "overlay/a"), "joins that network already"),
        (modes("overlay/a", "bridge"), 'network 2 follows one with the mode "overlay/a"'),
        (modes("", "overlay/a"), 'follows one with the mode "host"'),
        (modes("bridge", "bridge"), "only overlay networks can be combined"),
        (modes("overlay/a", "overlay/b", Hostname="h"), "hostname is set by an earlier network"),
        (modes("bridge", Hostname="a\nb"), "it must be up to 64 letters"),
        (modes("bridge", DNS={"Servers": ["dns.example"]}), "it must be an IP address"),
        (modes("bridge", DNS={"Searches": ["a\nnameserver"]}), "it must be one word"),
        (in_task(Resources={"Networks": [{"Mode": "bridge"}]}), "a group can have"),
        (in_task(Resources={"Networks": [network("", To=1)]}), "ports of a group's network"),
        (modes("bridge", Aliases=["db"]), 'aliases needs the mode "overlay/NAME"'),
        (modes("overlay/a", Aliases=["db", "a..b"]), 'aliases[1] is "a..b"; it must be parts'),
        (modes("overlay/a", Aliases=["${meta.a}"]), "it can refer only to ${NOMAD_ALLOC_INDEX}"),
        (modes("overlay/a", Aliases=["a/b"]), "it must be parts of up to 63"),
        (modes("overlay/a", Aliases=["x" * 64]), "it must be parts of up to 63"),
        (publishing(HostNetwork="10.0.0.0/8"), "it must be a name, or one reference"),
        (with_images(image(ports=["htpp"])), 'no network has that port; did you mean "http"?'),
        (with_images(image(port_map=[{"http": 70000}])), 'must map "http" to a number from 1'),
        (publishing("host", Value=80), 'needs the network mode "bridge" or'),
        (publishing(), "needs to or static"),
        (publishing(To=-1), "needs to or static"),
        (publishing(Value=80, IgnoreCollision=True), "has a single owner"),
        (two_groups(network(Value=80), network(Value=80)), 'port "p" of group "a" has that number'),
        (two_groups(network("", Value=80, HostNetwork=""), network(Value=80)), "on every node"),
        (serving("overlay/app", Name="web-${meta.a}"), "cannot vary at run time"),
        (confined(image="x"), "config.image is not a setting of exec"),
        (confined(pid_mode="shared"), 'config.pid_mode must be "private" or "host"'),
        (confined(cap_add="chown"), "config.cap_add must be a list of text"),
        (confined(cap_add=["sys_admin"]), 'config.cap_add[0] is "sys_admin"; exec grants only'),
        (java(class_path="local"), 'config needs a "jar_path" or a "class"'),
        (java(jar_path="a.jar", jvm_options="-Xmx1g"), "jvm_options must be a list of text"),
        (java(jar_path="a.jar", command="java"), "config.command is not a setting of java"),
        (mounting(Destination=""), "it must be a folder outside"),
        (mounting(Destination="/./proc/1"), "it must be a folder outside"),
        (mounting(Destination="a/../.."), "it must be a folder outside"),
        (mounting(PropagationMode="bidirectional"), "propagation_mode is not supported yet"),
    ],
)
def test_what_cannot_work_is_refused_once_and_by_name(document, message):
    [error] = review_job(document).errors
    assert message in error.message


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (with_images(image(port_map={"db": 6379})), 'names "db", but no network has that port'),
        (with_images(image(ports=["http"]), image("u", ports=["admin"])), "only one of them can"),
        (java(jar_path="a.jar", class_path="lib"), 'class_path has no effect without "class"'),
        (with_images(image(ports=["db"]), mode="bridge"), "no network has that port"),
        (modes("host", Hostname="h"), "tasks see the node's name"),
        (in_task(Resources={"MemoryMaxMB": 900}), "raw_exec has no limit"),
        (serving("overlay/app", PortLabel="80", Checks=[HOST_CHECK]), "their usual address"),
        (mounting(SELinuxLabel="z"), "the volume is not relabelled"),
    ],
)
def test_what_has_no_effect_there_gets_a_warning(document, message):
    [warning] = review_job(document).warnings
    assert message in warning.message


@pytest.mark.parametrize(("given", "to"), [({}, 8080), ({"To": -1}, 8080), ({"To": 80}, 80)])
def test_an_ingress_port_goes_to_its_own_number_unless_told_otherwise(given, to):
    [port] = review_job(publishing(Value=8080, **given)).job.groups[0].ingress_ports
    assert port.to == to
