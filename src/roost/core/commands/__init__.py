"""Applies commands. A handler records the wish, and leaves what follows from it to the stages."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from roost.core.commands import (
    acl,
    admission,
    allocations,
    authority,
    backups,
    children,
    cluster,
    contents,
    deployments,
    jobs,
    keyring,
    namespaces,
    networks,
    nodes,
    one_offs,
    restarts,
    routing,
    stacks,
    variables,
    volume_moves,
    volumes,
)
from roost.core.workspace import Workspace
from roost.model import acl as acl_commands
from roost.model import backup, commands, rotation
from roost.model.built_image import PutImage
from roost.model.commands import Command, Receipt
from roost.model.content import PutContent
from roost.model.routing import records as routing_commands

_HANDLERS: dict[type[Command], Callable[[Workspace, Any], Receipt]] = {
    commands.BeginTerm: cluster.begin_term,
    commands.ConfigureScheduler: cluster.configure,
    commands.CollectGarbage: cluster.collect_garbage,
    commands.PutPool: cluster.put_pool,
    commands.DeletePool: cluster.delete_pool,
    commands.RegisterJob: jobs.register,
    commands.StopJob: jobs.stop,
    commands.BeginOneOff: one_offs.begin,
    commands.ScaleJob: jobs.scale,
    commands.EvaluateJob: jobs.evaluate,
    commands.RevertJob: jobs.revert,
    commands.MarkStable: jobs.mark_stable,
    commands.ForcePeriodic: children.force,
    commands.DispatchJob: children.dispatch,
    commands.PutNamespace: namespaces.put,
    commands.DeleteNamespace: namespaces.delete,
    commands.PutVariable: variables.put,
    commands.DeleteVariable: variables.delete,
    PutContent: contents.put,
    PutImage: contents.put_image,
    routing_commands.EnableRouting: routing.enable,
    routing_commands.DisableRouting: routing.disable,
    routing_commands.PutCertificate: routing.put_certificate,
    routing_commands.DeleteCertificate: routing.delete_certificate,
    routing_commands.NoteOrder: routing.note_order,
    commands.AddKey: keyring.add_key,
    rotation.NoteServers: keyring.note_servers,
    rotation.BeginRotation: keyring.begin,
    rotation.ProposeRootKey: keyring.propose,
    rotation.SwitchRootKey: keyring.switch,
    rotation.Reseal: keyring.reseal,
    rotation.EndRekeying: keyring.end_rekeying,
    rotation.RemoveKey: keyring.remove,
    rotation.PrepareAuthority: authority.prepare,
    rotation.SwitchAuthority: authority.switch,
    rotation.DropBridges: authority.drop_bridges,
    commands.StopAllocation: allocations.stop,
    commands.RestartJob: restarts.begin,
    commands.CancelRestarts: restarts.cancel,
    commands.MoveAllocations: allocations.move,
    commands.CallOffMoves: allocations.call_off,
    commands.ReportAllocations: allocations.report,
    commands.PromoteDeployment: deployments.promote,
    commands.PauseDeployment: deployments.pause,
    commands.FailDeployment: deployments.fail,
    commands.JudgeAllocations: deployments.judge,
    commands.RegisterNode: nodes.register,
    commands.MoveNode: nodes.move,
    commands.NoteClone: nodes.note_clone,
    commands.NoteSilence: nodes.note_silence,
    commands.SetEligibility: nodes.set_eligibility,
    commands.DrainNode: nodes.drain,
    commands.PurgeNode: nodes.purge,
    commands.RevokeNode: admission.revoke_node,
    commands.AdmitNode: admission.admit,
    commands.AdmitServer: admission.admit_server,
    commands.Invite: admission.invite,
    commands.RevokeInvitation: admission.revoke_invitation,
    commands.FoundAuthority: admission.found_authority,
    commands.PutNetwork: networks.put,
    commands.DeleteNetwork: networks.delete,
    commands.SetEncryption: networks.set_encryption,
    commands.NoteApplied: networks.note_applied,
    commands.ApplyStack: stacks.apply,
    commands.AdoptStack: stacks.adopt,
    commands.RemoveStack: stacks.remove,
    commands.PutVolume: volumes.put,
    commands.DeleteVolume: volumes.delete,
    commands.FinishImport: volumes.finish_import,
    commands.MoveVolume: volume_moves.begin,
    commands.CancelVolumeMove: volume_moves.cancel,
    commands.NotePass: volume_moves.note_pass,
    commands.NoteDiskCopy: volume_moves.note_disk_copy,
    commands.DeleteClaim: volumes.delete_claim,
    commands.DeleteDisk: volumes.delete_disk,
    backup.PutRepository: backups.put_repository,
    backup.DeleteRepository: backups.delete_repository,
    backup.NoteRepository: backups.note_repository,
    backup.TakeBackup: backups.take,
    backup.NoteBackup: backups.note,
    backup.DeleteBackup: backups.delete,
    backup.RestoreBackup: backups.restore,
    backup.NoteRestore: backups.note_restore,
    acl_commands.PutPolicy: acl.put_policy,
    acl_commands.DeletePolicy: acl.delete_policy,
    acl_commands.PutRole: acl.put_role,
    acl_commands.DeleteRole: acl.delete_role,
    acl_commands.CreateToken: acl.create_token,
    acl_commands.UpdateToken: acl.update_token,
    acl_commands.DeleteToken: acl.delete_token,
}


def apply(work: Workspace, command: Command) -> Receipt:
    logged = len(work.log)
    receipt = _HANDLERS[type(command)](work, command)
    if len(work.log) == logged and receipt.index == work.index:
        # The next change will get this index, and a reader that waited past it would miss that.
        return replace(receipt, index=work.index - 1)
    return receipt
