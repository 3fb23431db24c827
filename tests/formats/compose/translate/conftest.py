import textwrap

import pytest

from roost.formats.compose import load
from roost.formats.compose.translate import translate


class Composer:
    """Translates files that it writes, as the stack `shop`."""

    def __init__(self, folder):
        self.folder = folder

    def project(self, text, **environment):
        file = self.folder / "compose.yaml"
        file.write_text(textwrap.dedent(text).lstrip("\n"))
        return load([file], name="shop", environment=environment)

    def stack(self, text, secrets=None, **environment):
        return translate(self.project(text, **environment), secrets)

    def jobs(self, text, secrets=None, **environment):
        stack = self.stack(text, secrets, **environment)
        assert stack.errors == ()
        return {job.groups[0].name: job for job in stack.jobs}

    def web(self, keys, rest=""):
        """A stack of one service, whose keys are given in YAML's flow style, on line 4."""
        return self.stack(f"services:\n web:\n  {{image: app,\n  {keys}}}\n{rest}\n")

    def job(self, keys, rest=""):
        stack = self.web(keys, rest)
        assert stack.errors == ()
        return stack.jobs[0]

    def group(self, keys, rest=""):
        return self.job(keys, rest).groups[0]

    def task(self, keys, rest=""):
        return self.group(keys, rest).tasks[0]

    def error(self, keys, rest=""):
        stack = self.web(keys, rest)
        [error] = stack.errors
        assert stack.jobs == ()
        return error.message

    def warning(self, keys, rest=""):
        stack = self.web(keys, rest)
        assert stack.errors == ()
        [warning] = stack.warnings
        return warning.message


@pytest.fixture
def compose(tmp_path):
    return Composer(tmp_path)
