import pytest

from tests.cli.terminal import Terminal


@pytest.fixture
def terminal(tmp_path):
    """A terminal that has been told of no cluster."""
    terminal = Terminal(tmp_path)
    yield terminal
    terminal.close()


@pytest.fixture
def roost(terminal, one_node):
    """A terminal for the file's shared cluster."""
    return terminal.with_env(ROOST_ADDR=one_node.address, ROOST_TOKEN=one_node.token)
