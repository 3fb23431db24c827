"""Members that fail, TLS and passwords."""

import asyncio
import ssl
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from itertools import count

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from roost.journal.contract import JournalError, Unreachable
from roost.journal.etcd import kv
from roost.journal.etcd.config import EtcdConfig
from roost.journal.etcd.journal import EtcdJournal
from tests.etcd import Etcd
from tests.journal.etcd.kit import Store, asynchronous


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("roost.journal.etcd.client._GIVE_UP_S", 0.3)


@asynchronous
async def test_one_member_of_three_may_fail_and_two_may_not(tmp_path, request):
    with Etcd(tmp_path, 3, ["--heartbeat-interval=50", "--election-timeout=500"]) as etcd:
        first = etcd.leader()
        others = [each for each in etcd.members if each is not first]
        config = etcd.config(endpoints=tuple(each.endpoint for each in (first, *others)))
        async with Store(config) as store:
            leader, standby, indexes = await store.leader(), store.journal(), count(1)

            async def commit_through(fault):
                index = next(indexes)
                waiting = asyncio.create_task(standby.entries_after(index - 1, wait=True))
                await asyncio.sleep(0.05)
                fault()
                await asyncio.gather(leader.append(index, b"%d" % index), leader.renew())
                assert await waiting == [b"%d" % index]

            leases = first.ask("lease/leases")["leases"]
            await commit_through(first.freeze)
            await leader.renew()
            assert leases[0] not in others[0].ask("lease/leases")["leases"]  # It may revoke that.
            await commit_through(first.thaw)
            await commit_through(etcd.leader().kill)
            assert (await standby.load()).log == [b"1", b"2", b"3"]

            request.getfixturevalue("impatient")
            etcd.leader().kill()
            with pytest.raises(Unreachable, match=r"etcd cannot be reached .*connection refused"):
                await leader.append(4, b"4")


def self_signed(folder, name):
    """It is its own authority, and has no common name."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.ORGANIZATION_NAME, name)])
    day, loopback = timedelta(days=1), x509.IPAddress(ip_address("127.0.0.1"))
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .add_extension(x509.SubjectAlternativeName([loopback]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, files = serialization.Encoding.PEM, (folder / f"{name}.pem", folder / f"{name}.key")
    files[0].write_bytes(certificate.public_bytes(pem))
    files[1].write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return files


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """An etcd that wants a certificate and a password, and the settings that it lets in."""
    folder = tmp_path_factory.mktemp("guarded")
    cert, key = self_signed(folder, "etcd")
    trust = ssl.create_default_context(cafile=cert)
    trust.load_cert_chain(cert, key)
    flags = [f"--cert-file={cert}", f"--key-file={key}", f"--trusted-ca-file={cert}"]
    with Etcd(folder, 1, [*flags, "--client-cert-auth", "--bcrypt-cost=4"], trust) as etcd:
        ask = etcd.members[0].ask
        for name in ("root", "roost"):
            ask("auth/role/add", name=name)
            ask("auth/user/add", name=name, password=f"{name}'s secret")
            ask("auth/user/grant", user=name, role=name)
        within = {"key": "L3Jvb3N0Lw==", "range_end": "L3Jvb3N0MA=="}  # /roost/
        ask("auth/role/grant", name="roost", perm={"permType": "READWRITE", **within})
        ask("auth/enable")
        files = {"ca_file": cert, "cert_file": cert, "key_file": key}
        yield etcd.config(
            prefix="/roost", tls=True, user="roost", password="roost's secret", **files
        )


@asynchronous
async def test_a_user_of_one_prefix_leads_over_tls_and_outlives_its_token(guarded, caplog):
    root = replace(guarded, user="root", password="root's secret")
    async with Store(guarded) as store, Store(root) as admin:
        leader, standby = await store.leader(), store.journal()
        await leader.append(1, b"a")
        waiting = asyncio.create_task(standby.entries_after(1, wait=True))
        # This ends the user's tokens, as their expiry does.
        await admin.client.call(
            "auth/user/changepw", {"name": "roost", "password": guarded.password}
        )
        await leader.append(2, b"b")
        await leader.renew()
        assert await waiting == [b"b"]
    assert not caplog.text


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"password": "not the secret"}, "invalid user ID or password"),
        ({"user": ""}, "wants a user and a password"),
        ({"prefix": "/other"}, "permission denied"),
        ({"ca_file": None}, "its certificate is not trusted"),
        ({"cert_file": None}, "etcd cannot be reached"),
        ({"tls": False}, "etcd cannot be reached"),
    ],
)
@asynchronous
async def test_a_wrong_setting_is_named_and_the_password_is_not(guarded, impatient, wrong, cause):
    async with Store(replace(guarded, **wrong)) as store:
        with pytest.raises(JournalError, match=cause) as refusal:
            await store.journal().load()
    assert "secret" not in str(refusal.value)


@asynchronous
async def test_a_user_is_warned_of_while_etcd_has_no_authentication(one_member, caplog):
    async with Store(one_member.config(user="roost", password="secret")) as store:
        assert (await kv.transact(store.client, [kv.get("any")])).found == [[]]
    assert "has authentication off" in caplog.text


def test_a_file_that_is_no_certificate_is_named(tmp_path):
    (file := tmp_path / "ca.pem").write_text("words")
    with pytest.raises(JournalError, match=f"cannot use {file} to reach etcd"):
        EtcdJournal(EtcdConfig(endpoints=("127.0.0.1:1",), tls=True, ca_file=file))
