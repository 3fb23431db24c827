from pathlib import Path

import pytest

from roost.node.drivers.docker.layer import fresh_layer, last_run, lasting_layer


@pytest.fixture
def start(tmp_path):
    def start(run, identity="same", predecessors=()):
        """Returns what the container finds, and leaves a file of the run's name."""
        private = tmp_path / run.partition(".")[0]
        private.mkdir(exist_ok=True)
        folder, earlier = private / "runs" / run, [tmp_path / each for each in predecessors]
        if identity:
            mount = lasting_layer(folder, tmp_path, identity, last_run(private, identity, earlier))
        else:
            mount = fresh_layer(folder, tmp_path)
        found = sorted(each.name for each in Path(mount.options[0]).iterdir())
        Path(mount.options[0], run).touch()
        return found

    return start


def test_files_pass_from_run_to_run_even_from_one_that_began_without_an_identity(start):
    assert (start("a.9", None), start("a.10"), start("a.11")) == ([], ["a.9"], ["a.10", "a.9"])


def test_a_successor_takes_them_only_from_its_last_predecessor_and_if_nothing_changed(start):
    start("a.1")
    assert start("b.1", predecessors=["never-started", "a"]) == ["a.1"]
    assert start("c.1", "changed", ["b"]) == []
    assert start("d.1", predecessors=["c", "b"]) == []
