"""Applies commands. A handler records the wish, and leaves what follows from it to the stages."""

from collections.abc import Callable
from typing import Any

from roost.core.commands import allocations, cluster, deployments, jobs, nodes
from roost.core.workspace import Workspace
from roost.model import commands
from roost.model.commands import Command, Receipt

_HANDLERS: dict[type[Command], Callable[[Workspace, Any], Receipt]] = {
    commands.TakeOffice: cluster.take_office,
    commands.RegisterJob: jobs.register,
    commands.StopJob: jobs.stop,
    commands.ScaleJob: jobs.scale,
    commands.EvaluateJob: jobs.evaluate,
    commands.RevertJob: jobs.revert,
    commands.StopAllocation: allocations.stop,
    commands.ReportAllocations: allocations.report,
    commands.PromoteDeployment: deployments.promote,
    commands.PauseDeployment: deployments.pause,
    commands.FailDeployment: deployments.fail,
    commands.RegisterNode: nodes.register,
    commands.NoteSilence: nodes.note_silence,
}


def apply(work: Workspace, command: Command) -> Receipt:
    return _HANDLERS[type(command)](work, command)
