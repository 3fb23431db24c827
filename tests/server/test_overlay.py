"""What each node is told of the overlay, and what its answers cost."""

from random import Random

import pytest

from roost.model.commands import (
    BeginTerm,
    NoteSilence,
    PutNetwork,
    RegisterJob,
    SetEncryption,
    StopJob,
)
from roost.model.encryption import stand_in_key
from roost.model.messages import PROTOCOL_VERSION, AllocationReport, Assignments, Hello, Report
from roost.model.overlay import updated
from roost.model.record import SECOND
from roost.model.task_state import TaskState
from roost.server.leader import Leader
from roost.server.overlay_views import OverlayViews
from roost.state.committed import Committed
from tests.core.network.lab import tenant
from tests.core.world import fingerprint, on
from tests.server.test_leader import confirm, dial, prepare

NODES = ("a", "b", "c", "d")


class Cluster:
    """Nodes that keep their views, and answer when the test lets them."""

    def __init__(self):
        self.state, self.views, self.written = Committed(), {}, []
        self.elect()
        self.do(PutNetwork("app"), PutNetwork("other"))
        self.answer()

    def elect(self, nodes=NODES):
        self.leader, self.owed = Leader(self.state, Random(self.state.index), 16 * SECOND, 0), {}
        self.sessions = {}
        self.do(BeginTerm(""))
        for name in nodes:
            node = fingerprint(name, bridge=True, overlay=True)
            self.sessions[name] = dial(self.leader, Hello(PROTOCOL_VERSION, node))
        self.do()

    def do(self, *commands):
        for command in commands:
            self.leader.commits.submit(command, lambda _: None)
        while self.leader.idle_until_ns(0) == 0:
            step = prepare(self.leader)
            self.written += step.batch.rows if step.batch else ()
            confirm(self.leader, step)
        for name, session in self.sessions.items():
            for each in session.link.take():
                if isinstance(each, Assignments) and (news := each.overlay):
                    is_whole = each.since is None
                    self.views[name] = news if is_whole else updated(self.views[name], news)
                    self.owed[name] = each.stamp

    def answer(self, but=""):
        while name := next((each for each in self.owed if each != but), None):
            self.leader.sessions.receive(
                self.sessions[name], Report(1, (), (), self.owed.pop(name))
            )
            self.do()

    def report(self, allocation, status):
        tasks = {"main": TaskState(state="running", started_ns=1)}
        report = AllocationReport(id=allocation.id, status=status, tasks=tasks, ready=True)
        self.leader.sessions.receive(self.sessions[allocation.node_id], Report(1, (report,)))
        self.do()

    def run(self, name, node, **options):
        self.do(RegisterJob(tenant(name, service=name, Constraints=on(node), **options)))
        (allocation,) = self.state.allocations_of_job[f"default/{name}"]
        self.report(allocation, "running")
        self.answer()
        return allocation

    def known(self, node):
        view = self.views[node]
        jobs = (each.job.removeprefix("default/") for each in view.members)
        return sorted(jobs), sorted(each.node_id for each in view.peers)

    def is_withdrawing(self, allocation):
        return bool(self.state.allocations[allocation.id].withdrawn_index)


@pytest.fixture
def cluster():
    return Cluster()


def test_a_node_knows_the_members_and_peers_of_its_own_networks_alone(cluster):
    cluster.run("web", "a")
    cluster.run("db", "b")
    cluster.run("stranger", "c", networks=("other",))
    assert cluster.known("a") == cluster.known("b") == (["db", "web"], ["a", "b"])
    assert (cluster.known("c"), cluster.known("d")) == ((["stranger"], ["c"]), ([], ["d"]))
    assert [each.name for each in cluster.views["c"].services] == ["stranger"]
    assert {each.name for each in cluster.views["d"].networks} == {"app", "other", "ingress"}


def test_a_node_forgets_a_network_that_it_leaves(cluster):
    web = cluster.run("web", "a")
    cluster.run("db", "b")
    cluster.do(StopJob("default/web"))
    cluster.answer()
    cluster.report(web, "complete")
    assert (cluster.known("a"), cluster.views["a"].services) == (([], ["a"]), ())
    assert cluster.known("b") == (["db"], ["b"])


def test_every_node_knows_a_published_replica_whose_node_knows_every_peer(cluster):
    cluster.run("web", "a", ingress=80)
    assert cluster.known("a") == (["web"], list(NODES))
    assert cluster.known("d") == (["web"], ["a", "d"])


def test_a_stop_is_told_to_its_network_alone_and_writes_no_acknowledgement(cluster):
    web = cluster.run("web", "a")
    cluster.run("db", "b")
    cluster.do(StopJob("default/web"))
    assert sorted(cluster.owed) == ["a", "b"]
    cluster.written.clear()
    cluster.answer(but="b")
    assert (cluster.is_withdrawing(web), cluster.written) == (True, [])
    cluster.answer()
    assert (cluster.is_withdrawing(web), cluster.written) == (False, ["allocations"])


def test_a_stop_waits_for_a_node_that_has_lost_its_link_until_that_is_found_silent(cluster):
    web = cluster.run("web", "a", ingress=80)
    cluster.leader.sessions.end(cluster.sessions["d"])
    cluster.do(StopJob("default/web"))
    cluster.answer()
    assert cluster.is_withdrawing(web)
    cluster.do(NoteSilence("d"))
    assert not cluster.is_withdrawing(web)


def test_news_for_a_busy_node_is_combined_and_goes_with_its_answer_or_the_next_tick(cluster):
    for name in ("first", "second", "third"):
        cluster.do(PutNetwork(name))
    assert cluster.views["a"].networks[-1].name == "first"
    cluster.leader.sessions.receive(cluster.sessions["a"], Report(1, (), (), cluster.owed["a"]))
    (news,) = cluster.sessions["a"].link.take()
    assert [each.name for each in news.overlay.networks] == ["second", "third"]
    cluster.leader.sessions.tick(0)
    assert cluster.sessions["b"].link.take() == [news]


def test_a_new_leader_asks_every_peer_again(cluster):
    web = cluster.run("web", "a", ingress=80)
    cluster.do(StopJob("default/web"))
    stale = cluster.owed["c"]
    cluster.answer(but="d")
    cluster.elect()
    cluster.leader.sessions.receive(cluster.sessions["c"], Report(1, (), (), stale))
    cluster.answer(but="c")
    assert cluster.is_withdrawing(web)
    cluster.answer()
    assert not cluster.is_withdrawing(web)


def test_a_new_leader_waits_for_a_peer_that_has_yet_to_find_it(cluster):
    web = cluster.run("web", "a", ingress=80)
    cluster.do(StopJob("default/web"))
    cluster.elect(nodes=("a", "b", "c"))
    cluster.answer()
    assert cluster.is_withdrawing(web)


@pytest.mark.parametrize("seed", range(3))
def test_the_news_adds_up_to_the_view_that_a_new_leader_would_send(cluster, seed):
    random = Random(seed)
    for _ in range(40):
        number = random.randrange(4)
        spec = tenant(
            f"job{number}",
            networks=random.choice([("app",), ("other",), ("app", "other")]),
            service=f"s{random.randrange(3)}",
            ingress=random.choice([None, None, 80 + number]),
            Constraints=on(random.choice(NODES)),
        )
        purge = StopJob(f"default/job{random.randrange(4)}", purge=True)
        cluster.do(RegisterJob(spec), *[purge][: random.randrange(2)])
        for each in list(cluster.state.attached[True]):
            if not each.after and random.random() < 0.7:
                cluster.report(each, "running" if each.desired == "run" else "complete")
        cluster.answer()
        fresh = OverlayViews(cluster.state)
        for name in NODES:
            assert entries(cluster.views[name]) == entries(fresh.whole(name))


def entries(view):
    return sorted(map(repr, view.networks + view.peers + view.services + view.members + view.jobs))


def test_every_peer_is_told_each_stage_of_encryption_and_the_slowest_sets_the_pace(cluster):
    slow = NODES[0]
    cluster.do(SetEncryption(False))
    cluster.answer(but=slow)
    assert {cluster.views[name].encryption for name in NODES} == {"switching"}
    cluster.answer()
    assert {cluster.views[name].encryption for name in NODES} == {"off"}
    assert cluster.views[slow].peers[0].key == stand_in_key(slow)
