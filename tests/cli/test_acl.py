import re

RULES = 'node { policy = "read" }\nquota { policy = "read" }\n'


def test_a_token_gets_its_rights_from_a_policy_through_a_role(roost):
    applied = roost("acl", "policy", "apply", "--job", "web", "nodes", "-", stdin=RULES)
    assert "line 2: the quota block has no effect" in applied.err
    assert re.search("nodes +default/web", roost("acl", "policy", "list").out)
    assert RULES in roost("acl", "policy", "info", "nod").out
    roost("acl", "role", "apply", "ops", "--policy", "nodes")
    assert re.search("ops +nodes", roost("acl", "role", "list").out)
    made = roost("acl", "token", "create", "--name", "ci", "--policy", "typo", "--ttl", "1h")
    assert 'no policy "typo"' in made.err
    secret = re.search(r"Secret +(\S+)", made.out)[1]
    ci = roost.with_env(ROOST_TOKEN=secret)
    assert secret not in ci("acl", "token", "self", "--json").out
    roost("acl", "token", "update", "ci", "--role", "ops")
    assert re.search(r"ci +client +- +ops +\d{4}-", roost("acl", "token", "list").out)
    assert roost.json("acl", "token", "info", "ci")["ExpirationTTL"] == "1h0m0s"
    assert [each["Name"] for each in ci.json("acl", "policy", "self")] == ["nodes"]
    for noun, name in (("token", "ci"), ("role", "ops"), ("policy", "nodes")):
        assert "is deleted" in roost("acl", noun, "delete", name).out
    ci("acl", "token", "self", exits=1)


def test_a_policys_mistake_is_named_with_its_file_and_line(roost):
    (roost.home / "p.hcl").write_text('node {\n  policy = "raed"\n}\n')
    assert 'p.hcl:2: no policy "raed"' in roost("acl", "policy", "apply", "p", "p.hcl", exits=1).err


def test_the_data_folder_is_the_way_back_in(roost, one_node):
    locked_out = roost.with_env(ROOST_TOKEN="")
    assert "--data-dir" in locked_out("acl", "bootstrap", "--data-dir", ".", exits=1).err
    assert not (roost.home / "bootstrap-secret").exists()
    folder = next(one_node.server.home.rglob("journal.db")).parent
    secret = locked_out.json("acl", "bootstrap", "--data-dir", folder)["SecretID"]
    assert roost.with_env(ROOST_TOKEN=secret).json("acl", "token", "self")["Type"] == "management"
