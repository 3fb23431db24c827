import base64
import json

import pytest
import uvloop

from roost.node.images import ImageError, Login
from roost.node.images.logins import basic_credentials, find_login, usual_auth_files
from roost.node.images.names import parse_name
from tests.node.images.kit import (
    LOGIN,
    failure,
    fetch,
    needs_tools,
    respond,
    scripted_registry,
    text_of,
    tiny,
)

WRONG = Login("ann", "not-the-password")


def entry(user):
    return {"auth": base64.b64encode(f"{user}:a:b".encode()).decode()}


def log_in(auth_file, registry, login):
    auths = {registry.address: {"auth": basic_credentials(login)}}
    auth_file.write_text(json.dumps({"auths": auths}))


def login_for(name, *files):
    return uvloop.run(find_login(parse_name(name), files))


@needs_tools
def test_a_jobs_login_is_on_no_command_line_and_in_no_file(
    store, folder, private, install, tmp_path
):
    name = private.push("secret:1", tiny("one"))
    install("skopeo", f'(echo "$@"; env; grep -r "" .) >> {tmp_path}/seen; exec $REAL "$@"')

    assert text_of(fetch(store, name, login=LOGIN, owner="a")) == "one"

    files = [tmp_path / "seen", *(path for path in folder.rglob("*") if path.is_file())]
    written = b"".join(path.read_bytes() for path in files)
    assert b"docker://" in written
    assert "wörd".encode() not in written
    assert basic_credentials(LOGIN).encode() not in written


@needs_tools
def test_a_cached_private_image_is_only_for_jobs_that_could_pull_it(store, private, monkeypatch):
    name = private.push("guarded:1", tiny("one"))
    image = fetch(store, name, login=LOGIN)

    without, wrong = failure(store, name), failure(store, f"{name}@{image.digest}", login=WRONG)

    assert "wants a login" in str(without)
    assert "refused the job's login" in str(wrong)
    assert not (without.transient or wrong.transient)
    monkeypatch.setenv("PATH", "")
    assert fetch(store, name, login=LOGIN) == image


@needs_tools
def test_the_nodes_login_serves_jobs_that_have_none(store, private, auth_file):
    name = private.push("nodes:1", tiny("one"))
    log_in(auth_file, private, WRONG)
    assert "refused the node's login" in str(failure(store, name))
    assert "wants a login" in str(failure(store, name, auth_soft_fail=True))
    assert text_of(fetch(store, name, login=LOGIN)) == "one"

    log_in(auth_file, private, LOGIN)
    assert text_of(fetch(store, name)) == "one"


@needs_tools
def test_a_broken_file_of_logins_stops_a_pull_unless_it_may_fail_softly(store, registry, auth_file):
    name = registry.push("public:1", tiny("one"))
    auth_file.write_text("{")

    assert f"logins in {auth_file} are not valid" in str(failure(store, name))
    assert text_of(fetch(store, name, auth_soft_fail=True)) == "one"


@needs_tools
def test_an_identity_token_is_exchanged_for_access(store):
    sent = []

    def answer(request):
        if request.command == "POST":
            sent.append(request.rfile.read(int(request.rfile.readline(), 16)).decode())  # A chunk.
            return respond(request, 200, b'{"access_token": "granted"}')
        if request.headers["Authorization"] == "Bearer granted":
            return respond(request, 404)
        challenge = f'Bearer realm="http://{request.headers["Host"]}/token",service="s"'
        return respond(request, 401, headers={"WWW-Authenticate": challenge})

    with scripted_registry(answer) as address:
        error = failure(store, f"{address}/app:1", login=Login(identity_token="refresh"))
    assert "refresh_token=refresh" in sent[0]
    assert "was not found" in str(error)


@pytest.mark.parametrize(
    ("name", "user"),
    [
        ("redis", "hub"),
        ("r.example/app", "whole"),
        ("r.example/team/app", "team"),
        ("r.example/teamwork/app", "whole"),
        ("r.example:5000/app", "url"),
        ("r.example.test/app", None),
    ],
)
def test_the_login_with_the_closest_key_is_taken(auth_file, name, user):
    keys = {
        "https://index.docker.io/v1/": "hub",
        "r.example/team": "team",
        "r.example": "whole",
        "http://r.example:5000/v2/": "url",
    }
    auth_file.write_text(json.dumps({"auths": {key: entry(each) for key, each in keys.items()}}))
    assert login_for(name, auth_file) == (user and Login(user, "a:b"))


def test_podmans_files_come_before_dockers(tmp_path):
    files = usual_auth_files({"HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path / "run")})
    for path, user in ((".docker/config.json", "docker"), ("run/containers/auth.json", "podman")):
        (tmp_path / path).parent.mkdir(parents=True)
        (tmp_path / path).write_text(json.dumps({"auths": {"r.example": entry(user)}}))
        assert login_for("r.example/app", *files).username == user


def test_helpers_are_asked_as_docker_asks_them(auth_file, install):
    helpers = {"r.example": "token", "none.example": "empty"}
    auth_file.write_text(json.dumps({"credsStore": "all", "credHelpers": helpers}))
    install("docker-credential-all", """printf '{"Username":"%s","Secret":"%s"}' $1 $(cat)""")
    install("docker-credential-token", """echo '{"Username":"<token>","Secret":"t"}'""")
    install("docker-credential-empty", "echo credentials not found in native keychain; exit 1")

    assert login_for("redis", auth_file) == Login("get", "https://index.docker.io/v1/")
    assert login_for("r.example/app", auth_file) == Login(identity_token="t")
    assert login_for("none.example/app", auth_file) is None


@pytest.mark.parametrize(
    ("helper", "script", "cause"),
    [
        ("x", "echo hunter2; exit 1", "docker-credential-x failed"),
        ("x", "echo hunter2", "something other than a login"),
        ("absent", "", "no docker-credential-absent program"),
        ("x/../x", "", "no name of a program"),
    ],
)
def test_a_failing_helper_is_named_but_not_quoted(auth_file, install, helper, script, cause):
    auth_file.write_text(json.dumps({"credsStore": helper}))
    install("docker-credential-x", script)

    with pytest.raises(ImageError, match=cause) as raised:
        login_for("r.example/app", auth_file)
    assert "hunter2" not in str(raised.value)
