"""One run, from its spawn or adoption until its main process has exited."""

import os
import time
from contextlib import suppress
from pathlib import Path

from roost import syscalls
from roost.keeper.container import Container
from roost.keeper.logs import LogPipe, RotatingLog
from roost.keeper.poller import Poller
from roost.keeper.processes import adopted_wait_status, read_process
from roost.keeper.records import STREAMS, Records, RunRecord
from roost.keeper.spawn import GatedProcess
from roost.keeper.wire import Limit, Start, Status, Stop, steady_ns

_CGROUP_WAIT_NS = _RELAY_WAIT_NS = 2 * 10**9


class Run:
    def __init__(self, record: RunRecord, records: Records, poller: Poller) -> None:
        self.record = record
        self.main_exited = False
        self.owns_session = False
        self.saved = True
        self.stop: Stop | None = None
        self.kill_at_ns: int | None = None  # On the steady clock; set once `stop` is signalled.
        self._records, self._poller = records, poller
        self._pipes: list[LogPipe] = []
        bundle = records.bundle(record.status.run)
        self.container = Container(bundle, record.cgroup) if record.cgroup else None
        self._starter: GatedProcess | None = None
        self._failure: tuple[int, str] | None = None  # The starter's, told once all is cleaned up.
        self._exited_ns = 0  # On the steady clock.

    @property
    def status(self) -> Status:
        return self.record.status

    @property
    def live(self) -> bool:
        return self.status.state in ("starting", "running")

    @property
    def under_way(self) -> bool:
        """Whether it has processes that may be signalled."""
        return self.status.state == "running" or (self.live and self._failure is not None)

    @property
    def log_pipes(self) -> list[int]:
        return [pipe.fd for pipe in self._pipes]

    @property
    def deadline_ns(self) -> int | None:
        limit = self.record.limit
        return limit.deadline_ns if limit and not (self.stop or self.main_exited) else None

    def limit(self, limit: Limit) -> None:
        self.heed_deadline(steady_ns())
        if self.live and not self.status.expired:
            self.record = self.record._replace(limit=limit)
            self.save()

    def heed_deadline(self, now_ns: int) -> None:
        limit, deadline_ns = self.record.limit, self.deadline_ns
        if limit and deadline_ns is not None and deadline_ns <= now_ns and self.live:
            # Counted from the deadline, however late this is: a successor starts by that count.
            left_ns = max(0, deadline_ns + limit.timeout_ns - now_ns)
            self.stop = Stop(limit.run, limit.signal, left_ns)
            self._update(self.status._replace(expired=True))
            self.save()

    def spawn(self, start: Start) -> None:
        if start.deadline_ns is not None:
            if start.deadline_ns <= steady_ns():
                self._update(Status(start.run, "ended", ended_ns=time.time_ns(), expired=True))
                self.save()
                return
            limit = Limit(start.run, start.deadline_ns, start.signal, start.timeout_ns)
            self.record = self.record._replace(limit=limit)
        try:
            outputs = self._make_pipes(start) if start.log_prefix else [os.devnull] * 2
            process = GatedProcess(start, self.container, *outputs)
        except OSError as error:
            self._fail(error.errno or 0, f"cannot make the process: {error.strerror}")
            return
        try:
            found = read_process(process.pid)
            status = self.status._replace(pid=process.pid, started_ns=time.time_ns())
            self.record = self.record._replace(
                status=status, start_ticks=found.start_ticks if found else 0
            )
            self._records.save(self.record)
            self._records.save_start(start)
            process.open_gate()
        except OSError as error:
            process.gate.close()
            self._fail(error.errno or 0, f"cannot record the process: {error.strerror}")
            return
        self.owns_session = True
        if self.container:
            self._starter = process
        else:
            self._poller.watch(process.gate.fileno(), lambda: self._passed_gate(process))

    def adopt(self, is_child: bool) -> None:
        """Takes over from an earlier keeper of this boot, which may have been this very process."""
        self._update(self.status._replace(state="running"))
        if self.record.log_prefix:
            with suppress(FileNotFoundError):
                self._open_pipes()
        if is_child:
            self.owns_session = True
        else:
            self._watch_adopted_process()

    def exited(self, wait_status: int | None) -> None:
        """If it was a container's starter that exited, the run goes on with another pid."""
        if starter := self._starter:
            self._starter = None
            with starter.gate:
                self._failure = starter.failure()
            if not self._failure:
                self._update(self.status._replace(state="running"))
        main = self.container.main_process() if self.container else None
        if main and main != (self.status.pid, self.record.start_ticks):
            status = self.status._replace(pid=main[0])
            self.record = self.record._replace(status=status, start_ticks=main[1])
            self.save()
            return
        self.main_exited, self._exited_ns = True, steady_ns()
        starved = self.container is not None and self.container.cgroup.met_memory_limit()
        status = self.status._replace(wait_status=wait_status, out_of_memory=starved)
        self._update(status._replace(ended_ns=time.time_ns()))

    def relay_to_spare(self, now_ns: int) -> int | None:
        """The process that may still be copying the last of a terminal's output."""
        in_time = now_ns < self._exited_ns + _RELAY_WAIT_NS
        return self.container.relay() if self.container and in_time else None

    def finish(self) -> None:
        """Called when no process is left. The logs are whole before anyone hears of the end.

        The run stays live for a moment if the kernel has yet to let go of its cgroup.
        """
        if self.container:
            if (
                not self.container.cgroup.remove()
                and steady_ns() < self._exited_ns + _CGROUP_WAIT_NS
            ):
                return
            self._records.delete_bundle(self.status.run)
        if self._failure:
            number, error = self._failure
            self._fail(
                number,
                "the task's memory is too small to start its container"
                if self.status.out_of_memory
                else error,
            )
            return
        self._close_pipes()
        self._update(self.status._replace(state="ended"))
        self.save()

    def save(self) -> None:
        try:
            self._records.save(self.record)
            self.saved = True
        except OSError:
            self.saved = False

    def _update(self, status: Status) -> None:
        self.record = self.record._replace(status=status)

    def _passed_gate(self, process: GatedProcess) -> None:
        self._poller.forget(process.gate.fileno())
        with process.gate:
            if failure := process.failure():
                self._fail(*failure)
            else:
                self._update(self.status._replace(state="running"))

    def _watch_adopted_process(self) -> None:
        try:
            pidfd = syscalls.pidfd_open(self.status.pid)
        except (ProcessLookupError, FileNotFoundError):
            self._adopted_process_ended(None)
            return
        # Looked at after the pidfd is open, so that a match proves whose pidfd it is.
        found = read_process(self.status.pid)
        if found and found.start_ticks == self.record.start_ticks:
            self.owns_session = True
            self._poller.watch(pidfd, lambda: self._adopted_process_exited(pidfd))
        else:
            os.close(pidfd)
            self._adopted_process_ended(None)

    def _adopted_process_exited(self, pidfd: int) -> None:
        self._poller.forget(pidfd)
        wait_status = adopted_wait_status(pidfd, self.status.pid, self.record.start_ticks)
        os.close(pidfd)
        self._adopted_process_ended(wait_status)

    def _adopted_process_ended(self, wait_status: int | None) -> None:
        self.exited(wait_status)
        if not self.main_exited:
            self.owns_session = False
            self._watch_adopted_process()

    def _fail(self, errno: int, error: str) -> None:
        self._close_pipes()
        self._update(Status(self.status.run, "failed", errno=errno, error=error))
        self.save()

    def _make_pipes(self, start: Start) -> list[str]:
        paths = [self._records.pipe(start.run, stream) for stream in STREAMS]
        for path in paths:
            os.mkfifo(path, 0o600)
            if start.uid is not None:
                os.chown(path, start.uid, -1)  # Or the task could not open /dev/stdout.
        self._open_pipes()
        return [str(path) for path in paths]

    def _open_pipes(self) -> None:
        record = self.record
        for stream in STREAMS:
            stem = Path(f"{record.log_prefix}.{stream}")
            log = RotatingLog(stem, record.max_files, record.max_file_bytes)
            pipe = LogPipe(self._records.pipe(self.status.run, stream), log)
            self._pipes.append(pipe)
            self._poller.watch(pipe.fd, pipe.copy)

    def _close_pipes(self) -> None:
        while self._pipes:
            pipe = self._pipes.pop()
            self._poller.forget(pipe.fd)
            pipe.close()
