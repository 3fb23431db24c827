"""Small jobs in Nomad's JSON, for tests to vary."""

from roost.model.job.schema import Shape, settings


def task(**fields):
    return {"Name": "t", "Driver": "raw_exec", "Config": {"command": "/bin/true"}} | fields


def group(**fields):
    return {"Name": "g", "Tasks": [task()]} | fields


def job(**fields):
    return {"ID": "j", "TaskGroups": [group()]} | fields


def in_group(job_type="service", **fields):
    return job(Type=job_type, TaskGroups=[group(**fields)])


def in_task(**fields):
    return in_group(Tasks=[task(**fields)])


def with_every_setting(block):
    """A document of the right types, though far from valid, that sets all that `block` can hold."""
    samples = {str: "eA==", int: 1, bool: True, list: ["x"], object: "x"}
    document = {}
    for setting in settings(block):
        item = with_every_setting(setting.block) if setting.block else samples[setting.item]
        shapes = {Shape.ONE: item, Shape.LIST: [item], Shape.MAP: {"eA==": item}}
        document[setting.json] = shapes[setting.shape]
    return document
