"""Nomad's ACL policies, in HCL or JSON."""

from roost.formats.policy.reader import InvalidPolicy, read_policy

__all__ = ["InvalidPolicy", "read_policy"]
