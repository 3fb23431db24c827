from contextlib import closing

import pytest

from tests.chaos.clients import through
from tests.chaos.network import VERDICTS, DivisibleTrio, can_partition
from tests.conformance.cluster import wait

pytestmark = pytest.mark.skipif(not can_partition(), reason="needs root, inside tests/isolated")


def test_a_partition_stops_only_what_crosses_it_until_it_is_mended(tmp_path):
    with closing(DivisibleTrio(tmp_path, "roost")) as trio:
        leader, (parted, other) = trio.leader(), trio.followers()
        for how in VERDICTS:
            wait(lambda: through(trio, parted).get("/v1/regions"), "a read to be passed on")
            with trio.partitioned([leader], [parted], how):
                with pytest.raises(TimeoutError):
                    through(trio, parted).request("GET", "/v1/regions", None, 1)
                assert through(trio, other).get("/v1/regions") == ["global"]
