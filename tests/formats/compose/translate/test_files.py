from random import Random

import pytest

from roost.api.routes.variables import MAX_VARIABLE_BYTES
from roost.formats.compose.translate import External, Secrets, externals
from roost.formats.compose.translate.files import MAX_FILE_BYTES
from roost.model.variable import job_files_prefix
from tests.formats.compose.translate.on_node import rendered, settings

SECRETS = Secrets(b"key", {External("secret", "the-token"): b"t0ken"})
STACK = """
    services:
      web:
        image: app
        configs: [site, {source: site, target: /etc/site, uid: "5", gid: "6", mode: 0440}]
        secrets: [password, {source: token, target: api}]
      db: {image: app, secrets: [password]}
    configs:
      site: {content: "{{ .Name }} $${HOME}"}
    secrets:
      password: {environment: PASSWORD}
      token: {external: true, name: the-token}
"""
ONE_FILE = "services: {web: {image: app, secrets: [key]}}\nsecrets: {key: {file: key.bin}}"


def files_of(stack, service):
    """What the container finds at each path, from the variables that its job may read."""
    [job] = (each for each in stack.jobs if each.id == f"shop_{service}")
    [task] = job.groups[0].tasks
    own = [each for each in stack.variables if each.path.startswith(job_files_prefix(job.id))]
    made = {t.destination: (rendered(t, own), t.perms, t.uid, t.gid) for t in task.templates}
    return {mount.target: made[mount.source] for mount in settings(task).mounts if mount.read_only}


def test_each_file_is_where_and_as_the_service_asks(compose):
    assert files_of(compose.stack(STACK, SECRETS, PASSWORD="hunter2"), "web") == {
        "/site": (b"{{ .Name }} ${HOME}", "0444", None, None),
        "/etc/site": (b"{{ .Name }} ${HOME}", "0440", 5, 6),
        "/run/secrets/password": (b"hunter2", "0444", None, None),
        "/run/secrets/api": (b"t0ken", "0444", None, None),
    }


@pytest.mark.parametrize("size", [0, 256, MAX_FILE_BYTES])
def test_any_bytes_arrive_unchanged(compose, size):
    content = Random(0).randbytes(size)
    (compose.folder / "key.bin").write_bytes(content)
    stack = compose.stack(ONE_FILE, SECRETS)
    assert files_of(stack, "web")["/run/secrets/key"][0] == content
    assert all(len(each.items["data"]) < MAX_VARIABLE_BYTES for each in stack.variables)


def test_editing_a_file_changes_just_the_jobs_that_use_it(compose):
    before = compose.jobs(STACK, SECRETS, PASSWORD="a")
    after = compose.jobs(STACK.replace(".Name", ".Title"), SECRETS, PASSWORD="a")
    assert [name for name in before if before[name] != after[name]] == ["web"]


def test_a_job_shows_neither_a_secret_nor_a_digest_to_test_guesses_against(compose):
    one, other = (
        compose.jobs(STACK, Secrets(key, SECRETS.external), PASSWORD="hunter2")["db"]
        for key in (b"one", b"other")
    )
    assert "hunter2" not in repr(one)
    assert one != other
    assert one.groups[0].tasks[0].templates[0].destination.startswith("secrets/")


def test_externals_are_known_by_their_names_and_must_exist_for_a_deploy(compose):
    assert externals(compose.project(STACK)) == [External("secret", "the-token")]
    assert compose.stack(STACK, PASSWORD="a").errors == ()
    [error] = compose.stack(STACK, Secrets(b"key"), PASSWORD="a").errors
    assert "roost secret create the-token FILE" in error.message


@pytest.mark.parametrize(
    ("text", "lack"),
    [
        (ONE_FILE, 'secrets.key.file: cannot read "key.bin": No such file'),
        (ONE_FILE.replace("key.bin", "/"), "Is a directory"),
        (STACK, 'secrets.password.environment: the variable "PASSWORD" is not set'),
    ],
)
def test_content_that_is_not_at_hand_stops_a_deploy_but_not_a_check(compose, text, lack):
    [error], [warning] = compose.stack(text, SECRETS).errors, compose.stack(text).warnings
    assert lack in error.message
    assert lack in warning.message


def test_a_file_that_is_too_large_is_an_error(compose):
    (compose.folder / "key.bin").write_bytes(bytes(MAX_FILE_BYTES + 1))
    [error] = compose.stack(ONE_FILE).errors
    assert "over the limit of 1,000,000 bytes" in error.message
