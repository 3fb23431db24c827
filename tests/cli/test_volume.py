import re
from pathlib import Path

from tests.conformance.cluster import wait
from tests.conformance.jobs import job, runs, update, volume


def test_a_volume_is_made_claimed_and_deleted_only_once_it_is_free(roost, one_node):
    report = roost.run(job("db", update(), volume("data", sticky=True)), exits=2).err
    assert '"data"' in report
    path = Path(
        roost.json("volume", "create", "data", "--node", "n1", "--mode", "0750")["HostPath"]
    )
    assert path.stat().st_mode & 0o777 == 0o750
    (user,) = runs(one_node, "db", 1)
    assert re.search(r"data +n1 +ready +db.g.0.", roost("volume", "list").out)
    assert user["ID"][:8] in roost("volume", "status", "da").out

    assert "in use by db.g[0]" in roost("volume", "delete", "--force", "data", exits=1).err
    roost("job", "stop", "db")
    assert "claimed by db.g[0]" in roost("volume", "delete", "data", exits=1).err
    claims = roost("volume", "claim", "list", "--job", "db").out
    roost("volume", "claim", "delete", re.search(r"(\w+) +db.g.0. +data .* n1", claims)[1])
    assert "add --yes" in roost("volume", "delete", "dat", exits=1).err
    roost("volume", "delete", "data")
    wait(lambda: not path.exists(), "its folder to go")
