"""Three servers on etcd, with TLS between them."""

from contextlib import closing

import pytest

from tests.conformance.cluster import wait
from tests.conformance.secured import Secured
from tests.conformance.trio import Trio


class SecuredTrio(Secured, Trio):
    def authorities(self):
        return {(each.home / "data" / "ca.pem").read_text() for each in self.servers}

    def read_through_each(self, path):
        addresses = [f"https://127.0.0.1:{ports[0]}" for ports in self.ports.values()]
        return [self.request("GET", path, address=each) for each in addresses]


@pytest.mark.beyond_nomad("Nomad makes no authority by itself")
def test_three_servers_share_one_authority_and_follow_a_restore_to_another(tmp_path):
    snapshot = str(tmp_path / "snapshot")
    with closing(Secured(tmp_path / "alone")) as alone:
        alone.put("/v1/namespace", {"Name": "restored"})
        alone.roost("snapshot", "save", snapshot)
    with closing(SecuredTrio(tmp_path / "trio", token=alone.token)) as trio:
        assert wait(lambda: trio.read_through_each("/v1/namespace/default"), "all three to answer")
        (own,) = trio.authorities()
        assert own != alone.authority_file.read_text()

        trio.roost("snapshot", "restore", "--yes", snapshot)
        wait(lambda: trio.authorities() == {alone.authority_file.read_text()}, "the new authority")
        assert wait(lambda: trio.read_through_each("/v1/namespace/restored"), "all three again")
