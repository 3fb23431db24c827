import os

import pytest

from roost.node.drivers.docker.image_files import find_in, seed
from roost.node.drivers.docker.users import image_account
from roost.node.drivers.driver import Account, CannotStart


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root/etc").mkdir(parents=True)
    (tmp_path / "root/data").mkdir()
    (tmp_path / "root/data/file").write_text("image")
    return tmp_path / "root"


@pytest.mark.parametrize("target", ["/data", "../data", "../../../data", "/../etc/../data/."])
def test_a_link_is_followed_as_the_container_would(root, target):
    (root / "etc/link").symlink_to(target)
    assert find_in(root, "/etc/link/file") == root / "data/file"


def test_the_nodes_own_users_are_not_found_through_a_link(root, tmp_path):
    (tmp_path / "passwd").write_text("eve:x:7:7::/:/bin/sh\n")
    for target in (tmp_path / "passwd", "../../passwd", "passwd"):
        (root / "etc/passwd").unlink(missing_ok=True)
        (root / "etc/passwd").symlink_to(target)
        with pytest.raises(CannotStart, match='The image has no user "eve"'):
            image_account(root, "eve")


def test_an_image_with_no_usable_passwd_has_root_and_any_number(root):
    os.mkfifo(root / "etc/passwd")
    (root / "etc/group").write_text("broken\nodd:x:-1:\n")
    assert image_account(root, "") == Account("0", "/", 0, [0])
    assert image_account(root, "root:root").owner == (0, 0)
    assert image_account(root, "5:6", ["7"]).gids == [6, 7]


def test_a_seeding_that_was_cut_short_is_done_again_and_data_is_never_touched(root, tmp_path):
    (volume := tmp_path / "volume").mkdir()
    (volume / ".roost-seed/half").mkdir(parents=True)
    seed(volume, root, "/data")
    assert [each.name for each in volume.iterdir()] == ["file"]
    (volume / "file").rename(volume / "own")
    seed(volume, root, "/data")
    assert [each.name for each in volume.iterdir()] == ["own"]
