"""Against a real server, which has placed the allocation that the templates speak for."""

import asyncio
import itertools
from contextlib import aclosing

import pytest
from msgspec.structs import replace

from roost.formats.templates import TemplateError
from roost.model.job.files import Template, Wait
from roost.model.record import MILLISECOND, SECOND
from roost.node.tasks.folders import TaskFolders
from roost.node.templates.source import ServerSource
from roost.node.templates.task_templates import TaskTemplates
from tests.api.calls import document
from tests.node.samples import NODE, linked, shell_job

COLOUR = '{{ with nomadVar "nomad/jobs/web" }}COLOUR={{ .colour }}{{ end }}'
PROMPT = Wait(min_ns=MILLISECOND, max_ns=MILLISECOND)


def template(data, destination="local/a", **settings):
    return Template(
        data=data, destination=destination, **{"wait": PROMPT, "splay_ns": 0} | settings
    )


class Bench:
    def __init__(self, cluster, allocation_id, folder):
        self.cluster, self.allocation_id, self.notes = cluster, allocation_id, asyncio.Queue()
        self.folders = TaskFolders(folder / "alloc", folder / "main")
        self.folders.make(None)

    def open(self, *templates, job_id="web"):
        job = replace(shell_job(templates=templates), id=job_id)
        return TaskTemplates(
            allocation_id=self.allocation_id,
            job=job,
            task=job.groups[0].tasks[0],
            folders=self.folders,
            owner=None,
            environment={"NOMAD_TASK_DIR": str(self.folders.local)},
            node=NODE,
            source=self.source,
            note=self.notes.put_nowait,
        )

    def paint(self, colour):
        self.cluster.put("/v1/var/nomad/jobs/web", {"Items": {"colour": colour}})

    def text(self, name="a"):
        return (self.folders.local / name).read_text()

    def run(self, scenario):
        async def bounded():
            async with (
                asyncio.timeout(40),
                linked(self.cluster.address, self.cluster.token) as contact,
            ):
                self.source = ServerSource(contact)
                return await scenario

        return asyncio.run(bounded())


@pytest.fixture(scope="module")
def allocation_id(one_node):
    one_node.put("/v1/jobs", document("web"))
    return one_node.get("/v1/job/web/allocations")[0]["ID"]


@pytest.fixture
def bench(one_node, allocation_id, tmp_path):
    bench = Bench(one_node, allocation_id, tmp_path)
    bench.paint("red")
    return bench


async def next_change(templates):
    async with aclosing(templates.changes()) as changes:
        return await anext(changes, None)


def test_the_first_render_waits_for_a_variable_and_says_so(bench):
    async def scenario():
        bench.cluster.delete("/v1/var/nomad/jobs/web")
        rendering = asyncio.create_task(bench.open(template(COLOUR, env=True)).first_render())
        assert await bench.notes.get() == "Missing: nomad.var.block(nomad/jobs/web@default.global)"
        bench.paint("red")
        assert await rendering == {"COLOUR": "red"}

    bench.run(scenario())


def test_a_change_names_only_the_templates_whose_files_changed(bench):
    async def scenario():
        changing = template(COLOUR, env=True)
        same = template('{{ keyExists "colour" }}', "local/b")
        templates = bench.open(changing, same, template(COLOUR, "local/c", once=True))
        await templates.first_render()
        bench.paint("blue")
        assert await next_change(templates) == ((changing,), {"COLOUR": "blue"})
        assert [bench.text(name) for name in "abc"] == ["COLOUR=blue", "true", "COLOUR=red"]

    bench.run(scenario())


def test_data_that_never_settles_is_written_at_the_longest_wait(bench):
    async def scenario():
        templates = bench.open(template(COLOUR, wait=Wait(min_ns=3600 * SECOND, max_ns=SECOND)))
        await templates.first_render()
        change, colours = asyncio.create_task(next_change(templates)), itertools.count()
        while not change.done():
            bench.paint(str(next(colours)))
            await asyncio.sleep(0.1)
        assert int(bench.text().removeprefix("COLOUR=")) > 0

    bench.run(scenario())


def test_after_an_agent_restart_only_an_outdated_file_is_a_change(bench):
    async def scenario():
        outdated = template(COLOUR, env=True)
        right = template('{{ keyExists "colour" }}', "local/b")
        fixed = template("ID={{ sprig_uuidv4 }}", "local/c", env=True)
        env = await bench.open(outdated, right, fixed).first_render()
        bench.paint("blue")
        change = await next_change(bench.open(outdated, right, fixed))
        assert change == ((outdated,), env | {"COLOUR": "blue"})

    bench.run(scenario())


def test_a_template_reads_its_source_and_the_file_of_a_later_template(bench):
    async def scenario():
        (bench.folders.local / "source").write_text('{{ file "local/b" }} {{ env "meta.rack" }}')
        first = template("", "${NOMAD_TASK_DIR}/a", source="local/source")
        await bench.open(first, template("b", "local/b")).first_render()
        assert bench.text() == "b r1"

    bench.run(scenario())


def test_changes_end_when_nothing_can_change(bench):
    async def scenario():
        templates = bench.open(template("fixed"), template(COLOUR, "local/b", once=True))
        await templates.first_render()
        assert await next_change(templates) is None

    bench.run(scenario())


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ('\n{{ nomadVar "nomad/jobs/other" }}', '", line 2: nomadVar: permission denied'),
        ('{{ file "/etc/hostname" }}', "outside the task's folder"),
        ("no assignment", '": line 1 of the rendered environment'),
    ],
)
def test_an_error_names_the_template(bench, data, message):
    async def scenario():
        await bench.open(template(data, env=True)).first_render()

    with pytest.raises(TemplateError, match=f'^template "local/a.*{message}'):
        bench.run(scenario())


def test_a_server_that_is_away_changes_nothing(bench):
    async def scenario():
        running = bench.open(template(COLOUR))
        await running.first_render()
        change = asyncio.create_task(next_change(running))
        bench.cluster.server.kill()
        starting = asyncio.create_task(bench.open(template(COLOUR, "local/b")).first_render())
        assert await bench.notes.get() == "Waiting for the server: it cannot be reached"
        bench.cluster.server.start()
        await starting
        assert (change.done(), bench.text()) == (False, "COLOUR=red")
        bench.paint("blue")
        await change
        assert bench.text() == "COLOUR=blue"

    bench.run(scenario())


def test_a_refused_token_is_waited_out_and_fails_no_running_task(bench):
    async def scenario():
        await bench.open(template(COLOUR)).first_render()
        async with linked(bench.cluster.address, "wrong") as contact:
            bench.source = ServerSource(contact)
            change = asyncio.create_task(next_change(bench.open(template(COLOUR))))
            assert "refuses this node's token" in await bench.notes.get()
        assert (change.cancel(), bench.text()) == (True, "COLOUR=red")

    bench.run(scenario())


def crowd(bench, tmp_path, count, *templates):
    """Tasks of one node, each with a folder of its own."""
    tasks = []
    for number in range(count):
        bench.folders = TaskFolders(tmp_path / "alloc", tmp_path / f"task{number}")
        bench.folders.make(None)
        tasks.append(bench.open(*templates))
    return tasks


def test_tasks_with_the_same_rights_share_their_questions(bench, tmp_path, monkeypatch):
    async def scenario():
        asked, ask = [], bench.source.ask
        monkeypatch.setattr(bench.source, "ask", lambda *what: asked.append(what) or ask(*what))
        data = COLOUR + '{{ range nomadService "db" }}{{ end }}'
        tasks = crowd(bench, tmp_path, 100, template(data, env=True))
        await asyncio.gather(*(each.first_render() for each in tasks))
        changes = asyncio.gather(*map(next_change, tasks))
        bench.paint("blue")
        assert [change.env for change in await changes] == [{"COLOUR": "blue"}] * 100
        assert len(asked) < 30

    bench.run(scenario())


def test_a_rendering_is_shared_only_if_all_that_it_read_is_the_same(bench, tmp_path):
    async def scenario():
        own = ('{{ env "NOMAD_TASK_DIR" }}', "{{ sprig_uuidv4 }}", "{{ sprig_randAlpha 30 }}")
        templates = [template(data, f"local/{n}") for n, data in enumerate(own)]
        for each in crowd(bench, tmp_path, 3, *templates):
            await each.first_render()
        assert len({file.read_text() for file in tmp_path.glob("task?/local/?")}) == 9

    bench.run(scenario())


async def following(bench, colour):
    """A task whose watch is open, since it has heard of a change through it."""
    templates = bench.open(template(COLOUR))
    await templates.first_render()
    changes = templates.changes()
    bench.paint(colour)
    await anext(changes)
    return changes


def test_another_job_gets_nothing_from_a_watch_that_it_may_not_have(bench):
    async def scenario():
        async with aclosing(await following(bench, "blue")):
            bench.cluster.put("/v1/jobs", document("other"))
            bench.allocation_id = bench.cluster.get("/v1/job/other/allocations")[0]["ID"]
            with pytest.raises(TemplateError, match="permission denied"):
                await bench.open(template(COLOUR, "local/b"), job_id="other").first_render()

    bench.run(scenario())


def test_a_newcomer_is_refused_what_its_job_has_lost_the_right_to(bench):
    async def scenario():
        async with aclosing(await following(bench, "blue")):
            rules = 'namespace "default" { variables { path "*" { capabilities = ["deny"] } } }'
            policy = {"Name": "no", "Rules": rules, "JobACL": {"Namespace": "default"}}
            bench.cluster.put("/v1/acl/policy/no", policy)
            try:
                new = asyncio.create_task(bench.open(template(COLOUR, "local/b")).first_render())
                assert "refuses" in await bench.notes.get()
                assert (new.cancel(), (bench.folders.local / "b").exists()) == (True, False)
            finally:
                bench.cluster.delete("/v1/acl/policy/no")

    bench.run(scenario())


def test_an_allocation_that_the_server_has_forgotten_holds_up_no_other(bench):
    async def scenario():
        async with aclosing(await following(bench, "blue")) as changes:
            bench.allocation_id = "forgotten"
            new = asyncio.create_task(bench.open(template(COLOUR, "local/b")).first_render())
            assert "refuses" in await bench.notes.get()
            bench.paint("green")
            await anext(changes)
            assert bench.text() == "COLOUR=green"
            new.cancel()

    bench.run(scenario())
