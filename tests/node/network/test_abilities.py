import os
import subprocess
import sys

import pytest

# It gives up its powers only after importing, since the source may be root's alone to read.
PROBE = "from roost.node.network.abilities import *; {}; print(*probe_abilities())"


def probed(before="pass", wrapper=()):
    argv = [*wrapper, sys.executable, "-c", PROBE.format(before)]
    return subprocess.check_output(argv, text=True).strip()


def test_a_node_without_root_says_so():
    before = "pass" if os.geteuid() else "import os; os.setuid(65534)"
    assert probed(before) == "False False it does not run as root"


@pytest.mark.needs_root("nft", "setpriv")
def test_a_root_that_may_make_no_namespace_says_so():
    said = probed(wrapper=("setpriv", "--bounding-set=-sys_admin", "--inh-caps=-sys_admin"))
    assert said.startswith("False False") and "cannot make a network namespace" in said
