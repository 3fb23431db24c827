"""Each test has a process of its own, since loading changes the interpreter for good."""

import os
import subprocess
import sys

LOAD = """
import gc, os
from roost.cli.daemon.loading import loading_daemon
before = dict(os.environ)
with loading_daemon():
    import aiohttp
"""


def after_loading(script, **environment):
    argv, env = [sys.executable, "-c", LOAD + script], os.environ | environment
    return subprocess.run(argv, env=env, capture_output=True, text=True, check=True).stdout


def test_the_environment_and_the_garbage_collector_are_back_after_loading():
    script = "print(os.environ == before, gc.isenabled())"
    assert after_loading(script, SSL_CERT_FILE="/own.pem") == "True True\n"


def test_a_daemon_still_trusts_the_machines_authorities(tmp_path):
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=own -keyout key -out cert"
    subprocess.run(make.split(), cwd=tmp_path, capture_output=True, check=True)
    script = """
from roost.host.trust import trust_for
print([each["subject"] for each in trust_for("https://web.test").get_ca_certs()])
"""
    assert "'own'" in after_loading(script, SSL_CERT_FILE=str(tmp_path / "cert"))
