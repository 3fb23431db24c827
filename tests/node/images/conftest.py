import os
import shutil
import subprocess

import pytest

from roost.node.images import ImageStore
from tests.images import Registry
from tests.node.images.kit import LOGIN


@pytest.fixture(scope="package")
def registry(tmp_path_factory):
    """Shared, so give each image its own name."""
    with Registry(tmp_path_factory.mktemp("registry")) as registry:
        yield registry


@pytest.fixture(scope="package")
def private(tmp_path_factory):
    login = (LOGIN.username, LOGIN.password)
    with Registry(tmp_path_factory.mktemp("private"), login=login) as registry:
        yield registry


@pytest.fixture
def own_registry(tmp_path):
    """For a test that stops it."""
    with Registry(tmp_path / "registry") as registry:
        yield registry


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "images: all"  # The tools split their arguments at colons.


@pytest.fixture
def auth_file(tmp_path):
    return tmp_path / "config.json"


@pytest.fixture
def store(folder, auth_file):
    return ImageStore(folder, auth_files=[auth_file], keep_unused_s=0)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a script first on PATH. `$REAL` in it is the program that it stands in for."""
    programs = tmp_path / "programs"
    programs.mkdir()
    monkeypatch.setenv("PATH", f"{programs}:{os.environ['PATH']}")

    def install(name, script):
        (programs / name).unlink(missing_ok=True)
        (programs / name).write_text(f"#!/bin/sh\nREAL={shutil.which(name)}\n{script}\n")
        (programs / name).chmod(0o755)

    return install


@pytest.fixture
def small_disk(tmp_path):
    """Of 5 MiB."""
    disk = tmp_path / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=5m", "tmpfs", disk], check=True)
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)
