"""TLS flags that do not go together."""

import pytest
from click.testing import CliRunner

from roost.cli import server


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--tls --no-tls", "--no-tls does not go with"),
        ("--tls-ca FILE", "give --tls-ca with"),
        ("--tls-cert FILE --tls-key FILE", "give --tls-ca with"),
        ("--tls-ca FILE --tls-cert FILE --tls-key FILE --tls-name a", "cannot add a name"),
        ("--tls-name a.example:4646", "is not a host name or an IP address"),
    ],
)
def test_they_are_refused_before_anything_starts(tmp_path, flags, words):
    given = [__file__ if each == "FILE" else each for each in flags.split()]
    result = CliRunner().invoke(server.command, ["--data-dir", str(tmp_path / "data"), *given])
    assert (result.exit_code, words in result.output) == (1, True), result.output
    assert not (tmp_path / "data").exists()
