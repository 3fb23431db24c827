import json

COMPOSE = """
services:
  web:
    image: nginx:${TAG}
    command: echo $$HOME
    restart: no
    ports: [22:22]
    environment: {A: "0440", B: "1_0", C: "0X1F", D: "null", E: "a\\nb", F: "1e3", "<<": x}
  debug: {image: busybox, profiles: [debug]}
"""


def test_its_output_is_a_compose_file_that_means_the_same(terminal):
    (terminal.home / "compose.yaml").write_text(COMPOSE)
    (terminal.home / "prod.env").write_text("TAG=1")
    flags = "--name", "shop", "--env-file", "prod.env"
    model = terminal.json("stack", "config", *flags)
    assert model["services"]["web"]["image"] == "nginx:1"
    assert model["services"]["web"]["command"] == ["echo", "$$HOME"]
    assert model["services"]["web"]["environment"]["<<"] == "x"
    printed = terminal("stack", "config", *flags).out
    assert terminal.json("stack", "config", "-", stdin=printed) == model


def test_warnings_go_to_stderr(terminal):
    printed = terminal("stack", "config", "--json", "--profile", "debug", "-", stdin=COMPOSE)
    assert list(json.loads(printed.out)["services"]) == ["web", "debug"]
    assert 'Warning: <stdin>:4: services.web.image: the variable "TAG" is not set' in printed.err


def test_each_error_is_a_line_that_a_terminal_does_not_obey(terminal):
    printed = terminal("stack", "config", "-", stdin='"\\e[2J": 1\nservice: {}', exits=1)
    assert printed.out == ""
    assert printed.err.splitlines() == [
        "<stdin>:1: \\x1b[2J: no such key",
        '<stdin>:2: service: no such key; did you mean "services"?',
    ]
