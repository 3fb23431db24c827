"""Moves a process between namespaces."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from roost.syscalls import (
    CLONE_NEWNET,
    CLONE_NEWNS,
    CLONE_NEWPID,
    MS_BIND,
    MS_REC,
    MS_SLAVE,
    mount,
    setns,
    unshare,
)


def join_network(path: str) -> None:
    namespace = os.open(path, os.O_RDONLY)
    setns(namespace, CLONE_NEWNET)
    os.close(namespace)


@contextmanager
def children_in_new_pid_namespace() -> Iterator[None]:
    """The first child is its process 1."""
    own = os.open("/proc/self/ns/pid", os.O_RDONLY)
    unshare(CLONE_NEWPID)
    try:
        yield
    finally:
        setns(own, CLONE_NEWPID)
        os.close(own)


def separate_mounts() -> None:
    """The machine's later mounts still reach us, but ours do not reach the machine."""
    unshare(CLONE_NEWNS)
    mount("", "/", flags=MS_REC | MS_SLAVE)


@contextmanager
def mounts_set_apart() -> Iterator[None]:
    """What is mounted meanwhile lives on only in the namespaces that are made meanwhile."""
    own = os.open("/proc/self/ns/mnt", os.O_RDONLY)
    separate_mounts()
    try:
        yield
    finally:
        setns(own, CLONE_NEWNS)
        os.close(own)


def bind(source: str, target: str, recursive: bool = False) -> None:
    mount(source, target, flags=MS_BIND | (MS_REC if recursive else 0))
