"""What `roost install` decides. tests/machine has it change real machines."""

import tomllib

import pytest

from roost.cli.cluster import Cluster
from roost.cli.command import Failure
from roost.cli.install.plan import Request, complete_node, complete_server
from roost.cli.install.ports import Port, closing_command
from roost.cli.install.removal import remove_data
from roost.cli.install.services import HEADER, NODE, SERVER
from roost.cli.install.settings import Settings
from roost.cli.install.systemd import last_complaint
from roost.cli.install.users import name_for
from roost.cli.saved_clusters import SavedClusters
from roost.model.credentials import JoinToken
from roost.model.firewall import Firewall
from tests.cli.terminal import REPOSITORY

TOKEN = JoinToken("a" * 64, "b" * 32)
FOUNDING = Request(("server", "node"), None, "", "10.0.0.5")
JOINING = Request(("server", "node"), TOKEN, "https://10.0.0.5:4646", "10.0.0.6")


@pytest.fixture
def settings(tmp_path):
    def settings(service, text=""):
        path = tmp_path / f"{service.role}.toml"
        path.write_text(f'data-dir = "data"\n{text}')
        return Settings(service, path)

    return settings


@pytest.mark.parametrize("service", [SERVER, NODE])
def test_a_unit_is_the_packaged_one_with_this_roost_in_it(service):
    packaged = (REPOSITORY / "packaging" / service.unit).read_text()
    assert service.unit_text(["/opt/roost/bin/roost"]) == HEADER + packaged
    start = f'ExecStart="/srv/100%% mine/python" -m roost {service.role} --config'
    assert f"{start} {service.settings_file}\n" in service.unit_text(
        ["/srv/100% mine/python", "-m", "roost"]
    )


@pytest.mark.parametrize("path", ["/a\nUser=root", "/$HOME/roost", '/a"b'])
def test_a_path_that_systemd_would_read_as_more_is_refused(path):
    with pytest.raises(Failure, match="systemd cannot run"):
        NODE.unit_text([path])


def test_what_the_operator_wrote_stays_and_a_second_run_adds_nothing(settings):
    own = 'name = "db" # Ours.\n[meta]\nrack = "r1"\n'
    node = settings(NODE, own)
    complete_node(node, JOINING)
    assert node.text.endswith(own)
    assert TOKEN.secret not in node.text
    read = tomllib.loads(node.text)
    assert (read["server"], read["meta"]) == (JOINING.server, {"rack": "r1"})
    node.path.write_text(node.text)
    complete_node(again := Settings(NODE, node.path), JOINING)
    assert not again.is_changed


@pytest.mark.parametrize(
    ("own", "advertised", "ports"),
    [
        ("", "10.0.0.5:4646", "4646/tcp 4648/tcp"),
        ('bind = "0.0.0.0:8443"', "10.0.0.5:8443", "8443/tcp 4648/tcp"),
        ('store = "etcd://10.0.0.9:2379"', "10.0.0.5:4646", "4646/tcp"),
    ],
)
def test_a_servers_address_and_ports_follow_its_settings(settings, own, advertised, ports):
    server = settings(SERVER, own)
    assert " ".join(map(str, complete_server(server, FOUNDING))) == ports
    assert server.get("advertise") == advertised


def test_a_flag_that_the_file_contradicts_is_refused(settings):
    with pytest.raises(Failure, match=r'server.toml sets advertise to "10.0.0.9:4646"'):
        complete_server(settings(SERVER, 'advertise = "10.0.0.9:4646"'), FOUNDING)


def test_a_mistake_in_the_file_is_named_before_anything_restarts(settings):
    with pytest.raises(Failure, match=r'node.toml:2: no setting "nmae"'):
        settings(NODE, 'nmae = "db"')


def test_a_data_folder_that_the_operator_chose_is_not_deleted(settings):
    node = settings(NODE)
    node.data_dir.mkdir()
    assert not remove_data(node)
    assert node.data_dir.exists()


def test_a_port_is_closed_as_it_was_opened():
    port = Port(4647, "udp")
    assert closing_command(Firewall("ufw"), port) == "ufw delete allow 4647/udp"
    command = "firewall-cmd --zone=home --remove-port=4647/udp"
    firewalld = Firewall("firewalld", zone="home")
    assert closing_command(firewalld, port) == f"{command} && {command} --permanent"


@pytest.mark.parametrize(
    "log",
    [
        "2027-01-04 INFO roost: starting\nError: the cause\n2027-01-04 INFO roost: again",
        '{"level": "error", "message": "the cause"}\n{"level": "info", "message": "again"}',
        "12\nthe cause",
    ],
)
def test_the_reason_for_a_failed_start_is_found_in_the_log(log):
    assert last_complaint(log) == "the cause"


def test_a_cluster_keeps_its_saved_name_and_takes_no_others(tmp_path):
    saved = SavedClusters(tmp_path / "clusters.json")
    saved.put("prod", "https://lb.example", "prod-token", "")
    assert name_for(Cluster("https://10.0.0.5:4646", "prod-token"), None, saved) == "prod"
    assert name_for(Cluster("https://10.0.0.5:4646", "new-token"), "prod", saved) == "prod-2"


@pytest.mark.parametrize(
    ("words", "error"),
    [
        ("sever", "'sever' is not one of"),
        ("node --join nonsense --server 10.0.0.5:4646", "not a whole join token"),
        (f"node --join {TOKEN}", "needs --server"),
        ("node --server https://10.0.0.5:4646", "needs --join"),
        (f"node --join {TOKEN} --server ftp://10.0.0.5", "is not a server's address"),
        ("--advertise 0.0.0.0", "not an address that others can dial"),
        ("--cluster-name ../x", "is not 1 to 63 letters"),
    ],
)
def test_a_wrong_flag_is_refused_before_the_machine_is_looked_at(terminal, words, error):
    assert error in terminal("install", *words.split(), exits=1).err
