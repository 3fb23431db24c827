"""Rows for tests that do not care how they came about."""

from roost.model.allocation import Allocation, Observed
from roost.model.resources import Resources


def allocation(name, status="pending", **fields):
    usual = {
        "job": "default/web",
        "job_index": 1,
        "group": "g",
        "slot": 0,
        "node_id": "n1",
        "node_name": "n1",
        "evaluation_id": "e",
        "resources": Resources(100, 100, 100),
        "observed": Observed(status),
        **dict.fromkeys(("create_index", "modify_index", "create_ns", "modify_ns"), 1),
    }
    return Allocation(id=name, **usual | fields)
