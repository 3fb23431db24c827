"""What a comparison with Nomad's output cannot show."""

import base64
import os
import uuid

import bcrypt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from roost.formats.hcl.errors import HclError
from tests.formats.hcl.evaluating import evaluate, result_of


def test_bcrypt_gives_a_hash_of_the_password():
    hashed = evaluate('bcrypt("secret", 4)')
    assert hashed.startswith("$2a$04$")
    assert bcrypt.checkpw(b"secret", hashed.encode())


def test_uuidv4_is_new_each_time():
    first, second = result_of("[uuidv4(), uuidv4()]")
    assert first != second
    assert uuid.UUID(first).version == 4


def test_rsadecrypt_recovers_the_text():
    key = rsa.generate_private_key(65537, 2048)
    pem = key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )
    secret = base64.b64encode(key.public_key().encrypt(b"hello", padding.PKCS1v15()))
    assert evaluate("rsadecrypt(s, k)", s=secret.decode(), k=pem.decode()) == "hello"


@pytest.mark.parametrize(
    "call",
    ["file(p)", "filebase64(p)", "fileexists(p)", 'fileset(p, "*")', "abspath(p)", "pathexpand(p)"],
)
def test_without_a_folder_nothing_about_the_machine_can_be_learned(call, tmp_path):
    (tmp_path / "private").write_text("not for callers")
    with pytest.raises(HclError, match="cannot use the server's files"):
        evaluate(call, None, p=str(tmp_path / "private"))


def test_a_pipe_is_refused_and_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(HclError, match="not a regular file"):
        evaluate('file("pipe")', tmp_path)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(HclError, match='cannot read "absent": No such file'):
        evaluate('file("absent")', tmp_path)


def test_a_pattern_that_would_backtrack_for_ever_finishes():
    text = "a" * 5000 + "!"
    assert evaluate('regex_replace(t, "(a+)+$", "")', t=text) == text


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("length({ a = 1 })", 1),
        ('lookup({ a = 1 }, "a")', 1),
        ('lookup({}, "a", null)', None),
        ("reverse([1, 2])", [2, 1]),
        ("length(range(2000))", 2000),
        ("convert({}, object({ a = optional(string) }))", {"a": None}),
    ],
)
def test_some_calls_that_nomad_refuses_have_their_obvious_meaning(call, expected):
    assert result_of(call) == expected
