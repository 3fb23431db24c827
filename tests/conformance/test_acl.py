"""Policies, roles and tokens, through the real `nomad` command line."""

import json
import re

import pytest

pytestmark = [pytest.mark.needs_nomad, pytest.mark.beyond_nomad("its harness has ACLs off")]

READ_ONLY = 'namespace "default" {\n  policy = "read"\n}\n'


def field(printed, label):
    return re.search(rf"^{label} += (.*)$", printed, re.MULTILINE)[1]


def test_bootstrap_takes_a_management_token_and_makes_one_more(one_node):
    own = one_node.nomad("acl", "bootstrap", "-token=", "-", stdin=one_node.token)
    assert field(own, "Name") == "Administrator"
    secret = field(one_node.nomad("acl", "bootstrap"), "Secret ID")
    assert "Bootstrap Token" in one_node.nomad("acl", "token", "list", f"-token={secret}")
    assert "already done" in one_node.nomad("acl", "bootstrap", exits=(1,))


def test_a_token_is_made_used_changed_and_deleted(one_node):
    def acl(words, *more, **options):
        return one_node.nomad("acl", *words.split(), *more, **options)

    acl("policy apply -description=looks readers -", stdin=READ_ONLY)
    acl("policy apply -namespace=default -job=web attached -", stdin=READ_ONLY)
    assert re.search("readers +looks", acl("policy list"))
    assert READ_ONLY.strip() in acl("policy info readers")
    assert field(acl("policy info attached"), "JobID") == "web"
    made = acl("token create -name=ci -policy=readers -ttl=1h")
    accessor, bearer = field(made, "Accessor ID"), f"-token={field(made, 'Secret ID')}"
    assert field(acl("token self", bearer), "Accessor ID") == accessor
    assert "readers" in acl("policy self", bearer)
    one_node.nomad("job", "status", bearer)
    assert "Permission denied" in one_node.nomad("node", "status", bearer, exits=(1,))

    acl("policy apply nodes -", stdin='{"node": {"policy": "read"}}')
    role = json.loads(acl("role create -name=ops -policy=nodes -json"))["ID"]
    acl("role update -description=operators", role)
    assert "operators" in acl("role list")
    assert role in acl("role info -by-name ops")
    acl("token update -name=deploy -role-name=ops", accessor)
    assert field(acl("token info", accessor), "Name") == "deploy"
    one_node.nomad("node", "status", bearer)
    acl("role delete", role)
    acl("policy delete readers")
    assert "Permission denied" in one_node.nomad("job", "status", bearer, exits=(1,))
    acl("token delete", accessor)
    assert "Permission denied" in acl("token self", bearer, exits=(1,))
    assert "auth-methods" in acl("auth-method list", exits=(1,))
