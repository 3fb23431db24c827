"""A server's certificate: where it comes from, and how it changes under open connections."""

import asyncio
import socket
import ssl
import subprocess
from contextlib import asynccontextmanager
from datetime import timedelta

import aiohttp
import pytest
import uvloop

from roost.api.serve import run_server
from roost.host.errors import StartupError
from roost.server import tls
from roost.server.config import ServerConfig, TlsConfig


@pytest.fixture(autouse=True)
def hurried(monkeypatch):
    monkeypatch.setattr(tls, "LOOK_INTERVAL_S", 0.02)


@asynccontextmanager
async def serving(folder, host="127.0.0.1", advertise=None, token="secret", **settings):
    config = ServerConfig(
        host=host,
        port=0,
        data_dir=folder / "data",
        token=token,
        advertise=advertise,
        tls=TlsConfig(**settings),
    )
    stop, ready = asyncio.Event(), asyncio.get_running_loop().create_future()
    server = asyncio.create_task(run_server(config, stop, ready.set_result))
    try:
        await asyncio.wait([server, ready], return_when=asyncio.FIRST_COMPLETED)
        if server.done():
            server.result()
        yield int(ready.result().address.rpartition(":")[2])
    finally:
        stop.set()
        await server


async def connect(port, authority, name="localhost"):
    trust = ssl.create_default_context(cafile=authority)
    trust.verify_flags |= ssl.VERIFY_X509_STRICT
    return await asyncio.open_connection("127.0.0.1", port, ssl=trust, server_hostname=name)


async def serial(port, authority, name="localhost"):
    _, writer = await connect(port, authority, name)
    number = writer.get_extra_info("peercert")["serialNumber"]
    writer.close()
    await writer.wait_closed()
    return number


async def until(check):
    async with asyncio.timeout(20):
        while not await check():
            await asyncio.sleep(0.02)


def openssl(folder, name, *more, key="ec"):
    """A certificate and its key, as an operator's own tools would make them."""
    files = folder / f"{name}.pem", folder / f"{name}.key"
    argv = ["openssl", "req", "-x509", "-nodes", "-subj", f"/CN={name}", "-newkey", key]
    argv += ["-pkeyopt", "ec_paramgen_curve:P-256"] if key == "ec" else []
    argv += ["-out", files[0], "-keyout", files[1], "-days", "90", *more]
    subprocess.run(argv, check=True, capture_output=True, timeout=30)
    return files


def authority(folder, name="ca", key="ec"):
    return openssl(folder, name, "-addext", "keyUsage=keyCertSign", key=key)


def leaf(folder, issuer):
    extensions = ["-addext", "subjectAltName=DNS:localhost", "-addext", "basicConstraints=CA:FALSE"]
    return openssl(folder, "leaf", "-CA", issuer[0], "-CAkey", issuer[1], *extensions)


def test_the_certificate_bears_the_servers_names_and_no_others(tmp_path):
    async def scene():
        async with serving(tmp_path, names=("roost.example", "192.0.2.7")) as port:
            for name in ("127.0.0.1", "server.global.nomad", "roost.example", "192.0.2.7"):
                await serial(port, tmp_path / "data/ca.pem", name)
            with pytest.raises(ssl.SSLCertVerificationError, match="mismatch"):
                await serial(port, tmp_path / "data/ca.pem", "other.example")

    uvloop.run(scene())


@pytest.mark.needs_root
def test_beyond_loopback_it_needs_no_flag_and_bears_the_machines_name(tmp_path):
    async def scene():
        async with serving(tmp_path, host="0.0.0.0") as port:
            assert await serial(port, tmp_path / "data/ca.pem", socket.gethostname())

    uvloop.run(scene())


def test_the_authority_outlives_a_restart_and_needs_the_root_key(tmp_path):
    async def start(token):
        async with serving(tmp_path, token=token, forced=True):
            return (tmp_path / "data/ca.pem").read_bytes()

    assert uvloop.run(start("secret")) == uvloop.run(start(None))
    (tmp_path / "data/root-key").unlink()
    with pytest.raises(StartupError, match=r"lacks the key.*root-key back"):
        uvloop.run(start(None))


def test_a_renewal_needs_no_restart_and_cuts_no_connection(tmp_path, monkeypatch):
    async def scene():
        async with serving(tmp_path, forced=True) as port:
            reader, writer = await connect(port, tmp_path / "data/ca.pem")
            first = writer.get_extra_info("peercert")["serialNumber"]
            monkeypatch.setattr(tls, "RENEWAL_AGE", timedelta(0))

            async def is_renewed():
                return await serial(port, tmp_path / "data/ca.pem") != first

            await until(is_renewed)
            writer.write(b"GET /v1/agent/authority HTTP/1.0\r\n\r\n")
            assert (await reader.read()).endswith((tmp_path / "data/ca.pem").read_bytes())
            writer.close()

    uvloop.run(scene())


def test_plain_http_is_told_what_to_do_and_is_not_logged(tmp_path, caplog):
    async def scene():
        async with serving(tmp_path, forced=True) as port, aiohttp.ClientSession() as http:
            caplog.set_level("INFO")
            for method in ("GET", "PUT", "DELETE"):
                async with http.request(method, f"http://127.0.0.1:{port}/v1/jobs") as answer:
                    assert answer.status == 400
                    assert "use https://" in await answer.text()
            with pytest.raises(aiohttp.ClientConnectorCertificateError):
                await http.get(f"https://127.0.0.1:{port}/v1/jobs")
            await serial(port, tmp_path / "data/ca.pem")
            assert caplog.messages == []

    uvloop.run(scene())


@pytest.mark.parametrize("key", ["ec", "rsa:2048", "ed25519"])
def test_it_issues_from_the_operators_authority_and_never_shows_its_key(tmp_path, key):
    ca, ca_key = authority(tmp_path, key=key)
    both = tmp_path / "both.pem"
    both.write_bytes(ca_key.read_bytes() + ca.read_bytes())

    async def scene():
        async with serving(tmp_path, ca=both, ca_key=both) as port:
            await serial(port, ca)

    uvloop.run(scene())
    assert (tmp_path / "data/ca.pem").read_bytes() == ca.read_bytes()


def test_a_ready_certificate_is_reread_and_a_bad_one_leaves_the_last_in_use(tmp_path, caplog):
    issuer = authority(tmp_path)
    cert, key = leaf(tmp_path, issuer)

    async def scene():
        async with serving(tmp_path, ca=issuer[0], cert=cert, key=key) as port:
            first = await serial(port, issuer[0])

            async def has_complained():
                return f"cannot use {cert} for TLS" in caplog.text

            async def is_renewed():
                return await serial(port, issuer[0]) != first

            cert.write_text("half a file")
            await until(has_complained)
            assert not await is_renewed()
            leaf(tmp_path, issuer)
            await until(is_renewed)

    uvloop.run(scene())
    assert caplog.text.count("the last certificate stays in use") == 1


def test_files_that_do_not_fit_are_refused_at_the_start(tmp_path):
    (ca, ca_key), (other, other_key) = authority(tmp_path), authority(tmp_path, "other")
    cert, key = leaf(tmp_path, (ca, ca_key))

    async def start(settings):
        async with serving(tmp_path, **settings):
            pass

    for settings, words in [
        ({"ca": ca, "ca_key": other_key}, "other.key for TLS: its key is not the certificate's"),
        ({"ca": ca_key, "ca_key": ca_key}, "ca.key for TLS: it holds no certificate"),
        ({"ca": ca, "ca_key": ca}, "ca.pem for TLS: it holds no unencrypted private key"),
        ({"ca": ca, "ca_key": tmp_path / "gone"}, "gone for TLS: No such file"),
        ({"ca": cert, "ca_key": key}, "nodes could not verify this server"),
        ({"ca": other, "cert": cert, "key": key}, "could not verify this server: unable to get"),
        ({"ca": ca, "cert": cert, "key": key, "advertise": "roost.example:1"}, "Hostname mismatch"),
    ]:
        with pytest.raises(StartupError, match=words):
            uvloop.run(start(settings))
