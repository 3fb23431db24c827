"""Tasks' states and events."""

from roost.api.views import Json
from roost.api.views.times import timestamp
from roost.model.task_state import TaskEvent, TaskState


def task_state_view(task: TaskState) -> Json:
    return {
        "State": task.state,
        "Failed": task.failed,
        "Restarts": task.restarts,
        "StartedAt": timestamp(task.started_ns),
        "FinishedAt": timestamp(task.finished_ns),
        "LastRestart": timestamp(task.last_restart_ns),
        "Events": [_event_view(each) for each in task.events],
    }


def _event_view(event: TaskEvent) -> Json:
    exit_details = {
        "exit_code": str(event.exit_code),
        "signal": str(event.signal),
        "oom_killed": "true" if event.oom_killed else "false",
    }
    return {
        "Type": event.type,
        "Time": event.at_ns,
        "Message": event.message,
        "DisplayMessage": event.message,
        "ExitCode": event.exit_code,
        "Signal": event.signal,
        "FailsTask": event.fails_task,
        "Details": exit_details if event.type == "Terminated" else {},
    }
