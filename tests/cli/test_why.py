import re

from roost.cli.explanation import reason_lines
from tests.conformance.jobs import constraint, job, runs, update


def test_slots_are_ranges_and_reasons_share_their_subject():
    def reason(text, group="g", slots=(), nodes=()):
        return {"Text": text, "Group": group, "Slots": slots, "Nodes": nodes}

    reasons = [
        reason("A.", ""),
        reason("B.", slots=[0, 1, 2, 5, 7, 8]),
        reason("C.", nodes=[f"n{number}" for number in range(10)]),
        reason("D.", slots=[0, 1, 2, 5, 7, 8]),
    ]
    assert list(reason_lines({"Reasons": reasons})) == [
        "The job:",
        "  A.",
        'Group "g", slots 0-2, 5, 7-8:',
        "  B.",
        "  D.",
        'Group "g", nodes n0, n1, n2, n3, n4, n5, n6, n7 and 2 more:',
        "  C.",
    ]


def test_why_without_a_job_tells_of_the_unsettled_ones(roost, one_node):
    one_node.submit(job("fine", update(max_parallel=0)))
    runs(one_node, "fine", 1)
    assert roost("why").out == "No job is waiting for anything.\n"
    assert "Nothing is waiting" in roost("why", "fi").out

    rule = constraint("${meta.rack}", "=", "a rack \x1b[2J" + " with a long name" * 9)
    one_node.submit(job("picky", rule, count=3))
    assert [each["JobID"] for each in roost.json("why")] == ["picky"]
    assert re.search(r"slots 0-2:\n.*a rack \\x1b\[2J( with a long name){9}", roost("why").out)
    _, screen = roost.on_screen("why", "picky")
    assert max(map(len, screen.splitlines())) <= 100


def test_a_system_job_that_matches_no_node_says_so(roost):
    for kind in ("system", "sysbatch"):
        hcl = job(kind, constraint("${meta.gpu}", "=", "yes"), type=kind)
        assert "has no node to run on" in roost("job", "plan", "-", stdin=hcl).out
        assert "${meta.gpu} = yes" in roost.run(hcl, exits=2).err
        assert "1 per node" in roost("job", "status", kind).out
        roost("job", "stop", "--purge", kind)
