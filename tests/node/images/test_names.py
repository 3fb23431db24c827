import pytest

from roost.node.images import ImageError
from roost.node.images.names import is_insecure, parse_name

DIGEST = "sha256:" + "ab" * 32


@pytest.mark.parametrize(
    ("text", "full"),
    [
        ("redis", "docker.io/library/redis:latest"),
        ("redis:7", "docker.io/library/redis:7"),
        ("localhost:5000", "docker.io/library/localhost:5000"),
        ("team/app__x--y:V1.0_rc", "docker.io/team/app__x--y:V1.0_rc"),
        ("index.docker.io/redis", "docker.io/library/redis:latest"),
        ("localhost/app", "localhost/app:latest"),
        ("Builder/app", "Builder/app:latest"),
        ("builder:5000/a/b/c:1", "builder:5000/a/b/c:1"),
        ("https://registry.example/app:1", "registry.example/app:1"),
        (f"redis@{DIGEST}", f"docker.io/library/redis@{DIGEST}"),
        (f"redis:7@{DIGEST}", f"docker.io/library/redis@{DIGEST}"),
    ],
)
def test_a_name_is_completed_as_docker_does(text, full):
    assert str(parse_name(text)) == full


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no repository"),
        ("registry.example/", "no repository"),
        ("Redis", "lower-case"),
        ("--help", "lower-case"),
        ("a/../b", "lower-case"),
        ("redis\n", "lower-case"),
        ("redis:", "its tag"),
        ("redis:${VERSION}", "its tag"),
        ("redis:" + "1" * 129, "its tag"),
        ("redis@sha256:abc", "its digest"),
        ("oci:/etc/app", "its registry"),
        ("a" * 256, "longer than 255"),
    ],
)
def test_a_bad_name_is_refused_with_its_cause(text, cause):
    with pytest.raises(ImageError, match=cause):
        parse_name(text)


@pytest.mark.parametrize(
    ("registry", "allowed", "expected"),
    [
        ("localhost:5000", [], True),
        ("127.0.0.9", [], True),
        ("localhost.example", [], False),
        ("127.0.0.1.example", [], False),
        ("builder:5000", ["builder:5000"], True),
        ("builder:5000", ["http://builder:5000"], True),
        ("builder:5000", ["builder"], True),
        ("builder:5001", ["builder:5000"], False),
        ("10.1.2.3:5000", ["10.1.2.3:5000"], True),
        ("10.1.2.3:5000", ["10.1.0.0/16"], True),
        ("10.2.2.3:5000", ["10.1.0.0/16"], False),
    ],
)
def test_only_loopback_and_named_registries_may_speak_plain_http(registry, allowed, expected):
    assert is_insecure(registry, allowed) == expected
