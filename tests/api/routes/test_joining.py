"""A secured cluster, as its operator and its nodes meet it."""

import asyncio
import json
import ssl
from contextlib import closing

import aiohttp
import msgspec
import pytest
from cryptography.hazmat.primitives import serialization

from roost.model.credentials import JOIN_PATH, parse_join_token
from roost.model.messages import LINK_PATH, PROTOCOL_VERSION, Hello, Refusal
from roost.server import x509
from roost.server.keyring import Keyring
from roost.state import codec
from tests.api.calls import document, log_of
from tests.conformance.cluster import ApiError, processes_in, wait
from tests.conformance.secured import Secured
from tests.core.world import fingerprint
from tests.server.keys import stored_state


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    with closing(Secured(tmp_path_factory.mktemp("secured"), heartbeat_timeout=60)) as cluster:
        yield cluster


def invite(cluster, **wish):
    return cluster.put("/v1/join-token", wish)


def join(cluster, made, node_id):
    secret = parse_join_token(made["Token"]).secret
    return cluster.request("PUT", JOIN_PATH, {"NodeID": node_id}, token=secret)["Credential"]


@pytest.mark.needs_nomad
def test_nomads_command_line_needs_only_the_authority(secured, monkeypatch):
    assert f"ROOST_CACERT={secured.authority_file}" in log_of(secured)
    assert "default" in secured.nomad("namespace", "list")
    assert "default" in secured.nomad("namespace", "list", "-tls-server-name=server.global.nomad")
    monkeypatch.delitem(secured.env, "NOMAD_CACERT")
    assert "unknown authority" in secured.nomad("namespace", "list", exits=(1,))


def test_a_node_joins_works_is_revoked_with_its_task_running_and_is_let_in_again(secured):
    token, advice = secured.roost("join-token", "create", "--description", "rack 7").splitlines()
    token_id = advice.rstrip(".").split()[-1]
    node = secured.join("n1", token)
    secured.put("/v1/jobs", document("web"))
    (allocation,) = wait(lambda: secured.running("web"), "web to run")
    (task,) = [each for each in processes_in(node.home) if each.name() == "sleep"]
    files = f"/v1/client/fs/ls/{allocation['ID']}"
    assert secured.get(files)
    assert "own credential" in secured.roost("node", "status", "n1")

    assert f"roost join-token revoke {token_id}" in secured.roost("node", "revoke", "n1")
    with pytest.raises(ApiError, match="not connected"):
        secured.get(files)
    wait(lambda: "it was revoked" in (node.home / "agent.log").read_text(), "it to be told")
    assert secured.get(f"/v1/node/{node.id}")["Admission"] == "revoked"
    assert "rack 7" in secured.roost("join-token", "list")
    secured.roost("join-token", "revoke", token_id)
    assert "rack 7" not in json.dumps(secured.get("/v1/join-tokens"))

    node.kill()
    again = secured.roost("join-token", "create", "--node", "n1").splitlines()[0]
    node.argv[node.argv.index(token)] = again
    node.start()
    wait(lambda: secured.get(files), "the node to be back")
    assert task.is_running()
    assert [each["ID"] for each in secured.running("web")] == [allocation["ID"]]
    assert "Traceback" not in log_of(secured)


def test_neither_a_join_token_nor_a_credential_opens_more_than_it_is_for(secured):
    made = invite(secured)
    credential = join(secured, made, "lone")
    for secret in (parse_join_token(made["Token"]).secret, credential):
        for method, path in [("GET", "/v1/jobs"), ("GET", "/v1/nodes"), ("PUT", "/v1/join-token")]:
            with pytest.raises(ApiError, match="403"):
                secured.request(method, path, token=secret)
    with pytest.raises(ApiError, match=r"403.*join token is unknown"):
        secured.request("PUT", JOIN_PATH, {"NodeID": "other"}, token=credential)
    with pytest.raises(ApiError, match=r"403.*no such call waits for this node"):
        secured.request("GET", "/internal/call/another", token=credential)


def test_the_link_refuses_a_credential_under_another_id(secured):
    headers = {"Authorization": f"Bearer {join(secured, invite(secured), 'first')}"}
    trust = ssl.create_default_context(cafile=secured.authority_file)

    async def greet():
        async with (
            aiohttp.ClientSession(headers=headers) as http,
            http.ws_connect(secured.address + LINK_PATH, ssl=trust) as link,
        ):
            hello = Hello(PROTOCOL_VERSION, fingerprint("second"))
            await link.send_bytes(msgspec.msgpack.encode(hello))
            return msgspec.msgpack.decode(await link.receive_bytes(timeout=20), type=Refusal)

    assert "given to another node" in asyncio.run(greet()).reason


def test_bad_wishes_are_refused_by_name(secured):
    with pytest.raises(ApiError, match=r"403.*has expired"):
        join(secured, invite(secured, TTL=1), "late")
    with pytest.raises(ApiError, match=r"400.*NodeID must be"):
        join(secured, invite(secured), "two\nlines")
    with pytest.raises(ApiError, match=r"400.*TTL must be"):
        invite(secured, TTL=2**70)
    with pytest.raises(ApiError, match=r'404.*"nobody" not found'):
        invite(secured, NodeID="nobody")


def test_the_journal_holds_no_secret_in_the_clear(secured, tmp_path):
    made = invite(secured)
    words = [secured.token, parse_join_token(made["Token"]).secret, join(secured, made, "quiet")]
    data = secured.server.home / "data"
    state = stored_state(data, tmp_path)
    (authority,) = state.authorities
    keyring = Keyring(data / "root-key", (data / "root-key").read_bytes().strip())
    password = keyring.unwrap(state.cluster.keyring[0]).hex().encode()
    key = serialization.load_pem_private_key(authority.sealed, password)
    (certificate,) = x509.read_certificates(secured.authority_file.read_bytes())
    assert key.public_key() == certificate.public_key()

    secrets = [*map(str.encode, words), password, key.private_numbers().private_value.to_bytes(32)]
    journal = codec.encode(state.snapshot())  # As one who has the root key reads it.
    assert made["ID"].encode() in journal
    for secret in (*secrets, b"BEGIN PRIVATE KEY", b"BEGIN EC PRIVATE KEY"):
        assert secret not in journal
        assert secret not in log_of(secured).encode()
