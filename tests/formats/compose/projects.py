"""Projects written to the working folder, which `conftest.py` makes a new one for each test."""

import textwrap
from pathlib import Path

import pytest

from roost.formats.compose import InvalidProject, load


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())


def project(*texts, beside=None, **options):
    """Of `compose.yaml`, with `2.yaml` and so on over it."""
    names = ["compose.yaml", *(f"{n}.yaml" for n in range(2, len(texts) + 1))]
    write(dict(zip(names, texts, strict=True)) | (beside or {}))
    return load([Path(name) for name in names], **{"name": "shop"} | options)


def web(settings="", rest=""):
    """A file whose second line has the service `web`."""
    return f"services:\n  web: {{image: nginx, {settings}}}\n{rest}"


def service(*texts, **options):
    return project(*texts, **options).model["services"]["web"]


def errors(*texts, **options):
    with pytest.raises(InvalidProject) as raised:
        project(*texts, **options)
    return list(map(str, raised.value.problems))


def warnings(*texts, **options):
    return list(map(str, project(*texts, **options).warnings))
