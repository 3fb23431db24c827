"""`roost check` says "runs" only of what runs on nodes with no flags, and else lists all needs."""

import pytest

from roost.cli.check.nodes import ATTRIBUTES
from roost.node.config import NodeConfig
from roost.node.fingerprint import at_address, fingerprint


@pytest.fixture
def check(terminal):
    def check(name, text, exits=0):
        (terminal.home / name).write_text(text)
        (result,) = terminal.json("check", name, exits=exits)
        return result

    return check


def messages(result, kind="Needs"):
    return [each["Message"] for each in result[kind]]


def job(task="", group="", top="", config=""):
    return f"""job "web" {{
      {top}
      group "g" {{
        {group}
        task "t" {{
          driver = "docker"
          config {{
            image = "nginx"
            {config}
          }}
          {task}
        }}
      }}
    }}"""


def block(name, **settings):
    return "\n".join([f"{name} {{", *(f'{k} = "{v}"' for k, v in settings.items()), "}"])


def template(text):
    return f'template {{\ndestination = "local/a"\ndata = <<EOF\n{text}\nEOF\n}}'


def test_all_that_a_job_needs_is_listed_at_once(check):
    text = job(
        top='namespace = "shop"\nnode_pool = "big"\ndatacenters = ["east"]',
        group="\n".join(
            [
                block('volume "v"', type="host", source="data"),
                'network {\nmode = "overlay/back"\nport "p" { host_network = "lan" }\n}',
                block("constraint", attribute="${meta.disk}", value="ssd"),
                block('depends_on "db"'),
                'task "u" {\ndriver = "raw_exec"\nconfig { command = "true" }\n}',
            ]
        ),
        config='volumes = ["/srv:/a:ro", "/data/${NOMAD_JOB_NAME}:/b"]\ncap_add = ["net_admin"]',
        task=template('{{ key "a" }}{{ "b" | key }}{{ with nomadVar "shared/db" }}{{ end }}'),
    )
    result = check("web.nomad", text)
    assert result["Verdict"] == "needs-setup"
    assert messages(result) == [
        'the namespace "shop": `roost namespace apply shop`',
        'the node pool "big": `roost node pool apply big`, and a node in it',
        'group "g": a node started with --datacenter east --enable-raw-exec'
        " --allow-capability net_admin --allow-host-path /srv:ro --host-network lan=CIDR"
        " --allow-host-path /data",
        'group "g": a node that meets the rule ${meta.disk} = ssd (see --meta)',
        'group "g": the network "back": `roost network create -n shop back`',
        'group "g": the host volume "data": `roost volume create -n shop data`,'
        " or a node started with --host-volume data=PATH",
        'group "g": the job "db", which it depends on',
        'task "t": Consul\'s keys "a", "b", in the variable nomad/jobs/web;'
        " the task waits until then",
        'task "t": the variable "shared/db", and a policy that lets the job read it',
    ]


def test_all_that_a_stack_needs_is_listed_even_if_it_has_errors(check):
    text = """
services:
  app: {image: app, runtime: kata}
  db:
    image: postgres
    environment: {PASSWORD: $PASSWORD}
    volumes: [/srv/db:/db, /etc/ssl:/ssl:ro, files:/files]
    devices: [/dev/fuse]
    networks: [proxy]
    secrets: [key, token]
networks: {proxy: {external: true}}
volumes: {files: {external: true}}
secrets: {key: {external: true}, token: {file: token.txt}}
"""
    result = check("compose.yaml", text, exits=1)
    assert messages(result) == [
        "a value for PASSWORD, in the environment or in .env",
        "services.db: a node started with --allow-device /dev/fuse --allow-host-path /srv/db"
        " --allow-host-path /etc/ssl:ro",
        'networks.proxy: the external network "proxy": `roost network create proxy`',
        'volumes.files: the external volume "files": `roost volume create files`',
        'secrets.key: the external secret "key": `roost secret create key FILE`',
        'secrets.token.file: cannot read "token.txt": No such file or directory;'
        " a deploy will need it",
    ]
    assert not any("token" in each for each in messages(result, "Differences"))


def test_a_required_variable_hides_no_other_need(check):
    stack = "services: {a: {image: a, ports: ['${PORT:?}:80'], volumes: ['/srv:/srv']}}"
    assert messages(check("compose.yaml", stack, exits=1)) == [
        "a value for PORT, in the environment or in .env",
        "services.a: a node started with --allow-host-path /srv",
    ]
    text = 'variable "who" {}\n' + job(task="user = var.who", config="privileged = true")
    result = check("web.nomad", text, exits=1)
    assert '"who" has no value' in messages(result, "Changes")[0]
    assert messages(result) == ['group "g": a node started with --allow-privileged']


@pytest.mark.parametrize(
    "text",
    [
        job(top='datacenters = ["east", "dc*"]'),
        job(group=block("constraint", attribute="${attr.kernel.name}", value="linux")),
        job(group=block("constraint", attribute="${meta.a}", operator="!=", value="b")),
        job(group=block('volume "v"', type="host", source="data", provision="once")),
        job(config='volumes = ["local/a:/a"]\ncap_add = ["chown"]'),
        job(task=template('{{ keyOrDefault "a" "b" }}{{ range service "db" }}{{ end }}')),
        job(task=template('{{ if keyExists "a" }}{{ key "a" }}{{ end }}')),
    ],
)
def test_what_any_node_gives_is_no_need(check, text):
    assert check("web.nomad", text)["Verdict"] == "runs"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.nomad", job(config='volumes = ["/var/run/docker.sock:/var/run/docker.sock"]')),
        (
            "a.nomad",
            job(config=block("mount", type="bind", source="/run/docker.sock", target="/s")),
        ),
        (
            "a.nomad",
            job(
                group=block('volume "v"', type="host", source="engine"),
                task=block("volume_mount", volume="v", destination="/var/run/docker.sock"),
            ),
        ),
        ("compose.yaml", "services: {a: {image: a, volumes: ['/var/run/docker.sock:/s:ro']}}"),
        ("compose.yaml", "services: {a: {image: a, volumes: ['/run/podman/podman.sock:/s']}}"),
    ],
)
def test_a_mount_of_the_docker_socket_needs_a_change_and_no_flag(check, name, text):
    result = check(name, text, exits=1)
    assert any("socket" in each for each in messages(result, "Changes"))
    assert not any("--allow-host-path" in each for each in messages(result))


def test_a_constraint_that_no_node_could_meet_needs_a_change(check):
    text = job(group=block("constraint", attribute="${attr.platform.aws.zone}", value="a"))
    (change,) = messages(check("web.nomad", text, exits=1), "Changes")
    assert change.endswith("since none has ${attr.platform.aws.zone}")


def test_a_constraint_that_is_wrong_hides_no_flag(check):
    wrong = block("constraint", attribute="${node.datacenter}", operator="resembles", value="b")
    result = check("web.nomad", job(group=wrong, config="privileged = true"), exits=1)
    assert messages(result) == ['group "g": a node started with --allow-privileged']


def test_no_attribute_of_a_real_node_is_taken_for_one_that_none_has(tmp_path):
    node = at_address(fingerprint(NodeConfig("", "", tmp_path), "n", {}), "192.0.2.1")
    assert [name for name in node.attributes if not name.startswith(ATTRIBUTES)] == []


def test_a_template_whose_source_nothing_supplies_needs_a_change(check):
    template = block("template", source="/etc/app.tpl", destination="local/app")
    assert "no artifact" in messages(check("web.nomad", job(task=template), exits=1), "Changes")[0]
    fetched = block("artifact", source="https://example.com/app.tpl") + "\n" + template
    assert check("web.nomad", job(task=fetched.replace("/etc", "local")))["Verdict"] == "runs"


def test_a_projects_file_and_the_nodes_time_zone_need_nothing(check, terminal):
    (terminal.home / "init.sql").write_text("select 1;")
    binds = "./init.sql:/init.sql, ./data:/data, /etc/localtime:/etc/localtime:ro"
    result = check("compose.yaml", f"services: {{db: {{image: a, volumes: [{binds}]}}}}")
    assert (result["Verdict"], messages(result), result["Differences"]) == ("runs", [], [])


def test_shared_propagation_is_unsupported_not_invalid(check):
    text = "services: {a: {image: a, volumes: ['/mnt:/mnt:rshared']}}"
    (change,) = messages(check("compose.yaml", text, exits=1), "Changes")
    assert "shared propagation is not supported yet" in change
