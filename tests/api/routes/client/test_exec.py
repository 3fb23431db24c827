import asyncio
import base64
import json

import aiohttp
import pytest

from tests.conformance.cluster import wait
from tests.conformance.everyday import alive, start
from tests.conformance.jobs import block, job


@pytest.fixture(scope="module")
def host(one_node):
    action = block('action "greet"', command="/bin/sh", args=["-c", "echo hello $RELEASE"])
    return start(one_node, "host", job("host", task=action))["ID"]


def converse(cluster, allocation, script, talk):
    async def connect():
        query = {"task": "main", "command": json.dumps(["sh", "-c", script])}
        url = f"{cluster.address}/v1/client/allocation/{allocation}/exec"
        async with aiohttp.ClientSession(headers={"X-Nomad-Token": cluster.token}) as http:
            return await talk(await http.ws_connect(url, params=query))

    return asyncio.run(asyncio.wait_for(connect(), 60))


async def first_output(socket):
    while not (frame := await socket.receive_json()):
        pass
    return base64.b64decode(frame["stdout"]["data"])


def test_a_command_dies_with_its_connection(one_node, host):
    pid = int(converse(one_node, host, "echo $$; exec sleep 600", first_output))
    wait(lambda: not alive(pid), "the command to die")


def test_unread_input_holds_up_its_sender_who_can_still_hang_up(one_node, host):
    async def flood(socket):
        pid = int(await first_output(socket))
        frame = json.dumps({"stdin": {"data": base64.b64encode(bytes(2**18)).decode()}})
        with pytest.raises(TimeoutError):
            for _ in range(1000):
                await asyncio.wait_for(socket.send_str(frame), 2)
        socket.get_extra_info("socket").shutdown(2)
        return pid

    pid = converse(one_node, host, "echo $$; exec sleep 600", flood)
    wait(lambda: not alive(pid), "the command to die")


def test_unread_output_holds_up_the_command(one_node, host, tmp_path):
    async def ignore(socket):
        await asyncio.sleep(3)
        return (tmp_path / "done").exists()

    script = f"head -c 100000000 /dev/zero; touch {tmp_path}/done"
    assert not converse(one_node, host, script, ignore)


def test_a_malformed_frame_is_answered_in_words(one_node, host):
    async def babble(socket):
        await socket.send_json({"tty_size": {"height": -1}})
        while (message := await socket.receive()).type is aiohttp.WSMsgType.TEXT:
            pass
        return message.extra

    assert "a frame must be" in converse(one_node, host, "cat", babble)


@pytest.mark.needs_nomad
def test_nomad_runs_an_action(one_node, host):
    assert [each["Name"] for each in one_node.get("/v1/job/host/actions")] == ["greet"]
    flags = ("-t=false", "-job=host", "-group=g", "-task=main")
    assert one_node.nomad("action", *flags, "greet") == "hello 1\n"


@pytest.mark.needs_nomad
def test_nomad_tails_a_file_that_a_command_wrote(one_node, host):
    one_node.nomad("alloc", "exec", "-t=false", host, "sh", "-c", "seq 500 > local/many")
    tail = one_node.nomad("alloc", "fs", "-tail", "-n", "2", host, "main/local/many")
    assert tail.split() == ["499", "500"]
