"""All of a keeper's runs, and the ending of their processes.

A run has ended only when every process that can be traced to it is gone, since its ports are then
given to another. Those that outlive the main process are killed at once.
"""

import os
import signal
import socket
import sys
from contextlib import suppress

from roost.keeper import cgroups
from roost.keeper.network_files import NetworkFiles
from roost.keeper.poller import Poller
from roost.keeper.processes import ProcessScan, boot_id, read_process, send_signal
from roost.keeper.records import Records, RunRecord
from roost.keeper.run import Run
from roost.keeper.task_exec import fork_to_serve
from roost.keeper.wire import Limit, Signal, Start, Status, Stop, steady_ns

_FIRST_RECHECK_NS = 2_000_000
_SLOWEST_RECHECK_NS = 1_000_000_000


class Runs:
    def __init__(self, records: Records, poller: Poller) -> None:
        self._records, self._poller = records, poller
        self._boot_id = boot_id()
        self._runs: dict[str, Run] = {}
        self._network_files = NetworkFiles(records)
        self._children: dict[int, Run] = {}
        self._entering: set[int] = set()  # Children that clean up after themselves.
        self._oldest_ticks = sys.maxsize
        # Killed processes take a moment to go, and one that is stuck in the kernel far longer.
        self._recheck_at_ns: int | None = None
        self._recheck_after_ns = _FIRST_RECHECK_NS
        for record in records.load():
            self._restore(record)
        cgroups.remove_unused()

    def statuses(self) -> list[Status]:
        return [run.status for run in self._runs.values()]

    @property
    def needs_keeper(self) -> bool:
        """Whether anything would be lost if the keeper exited now."""
        busy = any(run.live or not run.saved for run in self._runs.values())
        return busy or self._recheck_at_ns is not None

    @property
    def all_recorded(self) -> bool:
        """Whether the records hold all that is known: no run is just starting or just ending."""
        return all(
            run.saved and run.status.state != "starting" and not (run.live and run.main_exited)
            for run in self._runs.values()
        )

    @property
    def log_pipes(self) -> list[int]:
        return [descriptor for run in self._runs.values() for descriptor in run.log_pipes]

    @property
    def next_wake_ns(self) -> int | None:
        running = (run for run in self._runs.values() if run.status.state == "running")
        times = [at for run in running for at in (run.kill_at_ns, run.deadline_ns)]
        return min((at for at in (*times, self._recheck_at_ns) if at is not None), default=None)

    def start(self, start: Start) -> None:
        if start.run in self._runs:
            return
        logs = (start.log_prefix, start.max_files, start.max_file_bytes)
        # Another keeper on this machine may have a run of the same name.
        cgroup = f"{start.run}-{os.urandom(4).hex()}" if start.container else ""
        record = RunRecord(Status(start.run, "starting"), self._boot_id, 0, *logs)
        record = record._replace(cgroup=cgroup, stops_main_alone=start.stops_main_alone)
        run = self._runs[start.run] = Run(record, self._records, self._poller)
        run.spawn(start)
        if run.live:
            self._children[run.status.pid] = run

    def enter(self, control: socket.socket) -> None:
        """Serves a request for one more command in a run. Raises OSError."""
        self._entering.add(fork_to_serve(control, self._records))

    def stop(self, stop: Stop) -> None:
        run = self._runs.get(stop.run)
        if run and not run.stop:
            run.stop = stop

    def limit(self, limit: Limit) -> None:
        if run := self._runs.get(limit.run):
            run.limit(limit)

    def signal(self, order: Signal) -> None:
        run = self._runs.get(order.run)
        if run and run.status.state == "running" and not run.main_exited:
            send_signal([run.status.pid], order.signal)

    def release(self, name: str) -> None:
        if name in self._runs and not self._runs[name].live:
            del self._runs[name]
            with suppress(OSError):
                self._records.delete(name)

    def abandon(self) -> None:
        """Kills every run, and keeps no record of any."""
        for name, run in list(self._runs.items()):
            run.kill_at_ns = 0
            self.release(name)

    def reap(self) -> None:
        with suppress(ChildProcessError):
            while (child := os.waitpid(-1, os.WNOHANG))[0]:
                self._entering.discard(child[0])
                run = self._children.pop(child[0], None)
                if run and run.live:
                    run.exited(child[1])
                    # A container's starter leaves us a child, which `waitpid` lists after it.
                    if not run.main_exited:
                        self._children[run.status.pid] = run

    def settle(self) -> None:
        """Sends the signals that are due, and ends the runs that have no process left."""
        now_ns = steady_ns()
        live = [run for run in self._runs.values() if run.live]
        for run in live:
            run.heed_deadline(now_ns)
        self._network_files.mend(run.record for run in live if run.status.state == "running")
        recheck = self._recheck_at_ns is not None and self._recheck_at_ns <= now_ns
        due = [run for run in live if _is_due(run, now_ns)]
        if not due and not recheck:
            return
        scan = self._scan(live)
        dying = sum(self._signal(run, scan.members[run.status.run], now_ns) for run in due)
        dying += self._kill_strays(scan, live)
        if dying:
            self._recheck_at_ns = now_ns + self._recheck_after_ns
            self._recheck_after_ns = min(2 * self._recheck_after_ns, _SLOWEST_RECHECK_NS)
        else:
            self._recheck_at_ns, self._recheck_after_ns = None, _FIRST_RECHECK_NS

    def _scan(self, live: list[Run]) -> ProcessScan:
        # Never raised, for a stray may be older than every run that is left.
        self._oldest_ticks = min([self._oldest_ticks, *(run.record.start_ticks for run in live)])
        sessions = {run.status.pid: run.status.run for run in live if run.owns_session}
        mains = {run.status.run: run.status.pid for run in live}
        scan = ProcessScan(mains, sessions, self._oldest_ticks)
        for run in live:
            if run.container:
                scan.include(run.status.run, run.container.cgroup.pids())
        return scan

    def _signal(self, run: Run, pids: list[int], now_ns: int) -> int:
        """Returns how many processes were killed, and have yet to be seen gone."""
        if run.main_exited:
            run.kill_at_ns = None
            relay = run.relay_to_spare(now_ns)
            dying = send_signal(set(pids) - {relay}, signal.SIGKILL) + (relay in pids)
            if not dying:
                run.finish()
            return dying or int(run.live)
        if run.stop and run.kill_at_ns is None:
            send_signal([run.status.pid] if run.record.stops_main_alone else pids, run.stop.signal)
            run.kill_at_ns = now_ns + run.stop.timeout_ns
        else:
            send_signal(pids, signal.SIGKILL)
            run.kill_at_ns = now_ns + _SLOWEST_RECHECK_NS
        return 0

    def _kill_strays(self, scan: ProcessScan, live: list[Run]) -> int:
        """Kills the strays that no run which goes on could have started."""
        going_on = [run.record.start_ticks for run in live if not run.main_exited]
        pids = [
            stray.pid
            for stray in scan.strays
            if stray.pid not in self._entering
            and all(stray.start_ticks < ticks for ticks in going_on)
        ]
        return send_signal(pids, signal.SIGKILL)

    def _restore(self, record: RunRecord) -> None:
        status = record.status
        if record.boot_id != self._boot_id:
            if status.state != "failed":
                status = status._replace(state="ended", earlier_boot=True)
            record = record._replace(status=status)
            self._records.delete_bundle(status.run)
        run = self._runs[status.run] = Run(record, self._records, self._poller)
        if run.live:
            is_child = _is_child(record)
            run.adopt(is_child)
            if is_child:
                self._children[status.pid] = run


def _is_child(record: RunRecord) -> bool:
    found = read_process(record.status.pid)
    if not found or found.start_ticks != record.start_ticks:
        return False
    try:
        os.waitid(os.P_PID, record.status.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _is_due(run: Run, now_ns: int) -> bool:
    if not run.under_way:
        return False
    if run.kill_at_ns is None:
        return run.main_exited or run.stop is not None
    return run.main_exited or run.kill_at_ns <= now_ns
