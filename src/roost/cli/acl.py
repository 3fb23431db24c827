"""`roost acl`: policies, tokens and roles."""

import contextlib
import os
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Failure, Group
from roost.cli.job.source import STDIN, read_file
from roost.cli.lookup import (
    NAMESPACES,
    NamedKind,
    by_id_or_name,
    complete_job,
    completer,
    confirm_guess,
)
from roost.cli.output import (
    Json,
    clock_time,
    moment,
    print_fields,
    print_heading,
    print_json,
    print_list,
    print_table,
    print_text,
    printable,
    say,
    short,
    warn,
)
from roost.model.acl import BOOTSTRAP_FILE
from roost.model.problem import quoted

_POLICIES = NamedKind("policy", "acl", "policies")
_ROLES = NamedKind("role", "acl", "roles")


@completer
def _complete_token(client: Client, typed: str) -> list[str]:
    tokens = client.get(route("acl", "tokens"))
    return [each["Name"] or short(each["AccessorID"]) for each in tokens]


@click.group("acl", cls=Group)
def acl() -> None:
    """Decide who may do what, with Nomad's policies and tokens.

    \b
    Examples:
      roost acl policy apply deploy deploy.policy.hcl
      roost acl token create --name ci --policy deploy --ttl 720h
    """


@acl.group("policy", short_help="Say what may be done.")
def policy() -> None:
    """Keep the policies that tokens, roles and jobs are given.

    \b
    Example:
      roost acl policy apply deploy deploy.policy.hcl
    """


@policy.command("apply", short_help="Create or replace a policy.")
@click.argument("name", shell_complete=_POLICIES.complete)
@click.argument("file", type=click.Path(allow_dash=True))
@click.option("--description", default="", help="What the policy is for.")
@click.option(
    "--namespace",
    "space",
    metavar="NAME",
    shell_complete=NAMESPACES.complete,
    help="Attach it to the tasks of this namespace, whose templates may then read what it allows.",
)
@click.option("--job", metavar="ID", shell_complete=complete_job, help="Only to this job's.")
@click.option("--group", metavar="NAME", help="Only to this group's.")
@click.option("--task", metavar="NAME", help="Only to this task.")
def apply_policy(name: str, file: str, description: str, **to: str | None) -> None:
    """Create the policy NAME from FILE (HCL or JSON; - for standard input), or replace it.

    \b
    Examples:
      roost acl policy apply deploy deploy.policy.hcl
      roost acl policy apply --namespace default --job web shared shared.policy.hcl
    """
    from roost.formats.hcl.source import decode
    from roost.formats.policy import InvalidPolicy, read_policy

    if "" in to.values():  # As from a variable that is not set.
        raise Failure("an empty --namespace, --job, --group or --task would widen the policy")
    content = read_file(file)
    try:
        rules = read_policy(content, "<stdin>" if file == STDIN else printable(file))
    except InvalidPolicy as invalid:
        raise Failure(str(invalid)) from None
    client = Client()
    space = to["space"] or (client.namespace if to["job"] else "")
    attached = {"Namespace": space, "JobID": to["job"], "Group": to["group"], "Task": to["task"]}
    body = {"Name": name, "Description": description, "Rules": decode(content), "JobACL": attached}
    client.put(route("acl", "policy", name), body)
    for warning in rules.warnings:
        warn(warning)
    say(f"Policy {quoted(name)} is saved.")


@policy.command("list", short_help="List the policies.")
@flags.as_json
def list_policies(as_json: bool) -> None:
    """List the policies. A client token sees only its own.

    \b
    Example:
      roost acl policy list
    """
    print_list(Client().get(route("acl", "policies")), as_json, _policy_row)


@policy.command("info", short_help="Show a policy and its rules.")
@click.argument("policy", shell_complete=_POLICIES.complete)
@flags.as_json
def show_policy(policy: str, as_json: bool) -> None:
    """Show POLICY and its rules.

    \b
    Example:
      roost acl policy info deploy
    """
    client = Client()
    found = client.get(route("acl", "policy", _POLICIES.find(client, policy)))
    if as_json:
        print_json(found)
        return
    print_fields(_policy_row(found))
    print_heading("Rules")
    print_text(found["Rules"].rstrip("\n") + "\n")
    for warning in found.get("Warnings", ()):
        warn(warning)


@policy.command("self", short_help="List the policies of the token in use.")
@flags.as_json
def own_policies(as_json: bool) -> None:
    """List the policies of the token in use, with those of its roles. A management token sees all.

    \b
    Example:
      roost acl policy self
    """
    print_list(Client().get(route("acl", "policy", "self")), as_json, _policy_row)


@policy.command("delete", short_help="Delete a policy.")
@click.argument("policy", shell_complete=_POLICIES.complete)
@flags.yes
def delete_policy(policy: str) -> None:
    """Delete POLICY. Its tokens, roles and jobs lose at once what it allowed, and what it denied.

    \b
    Example:
      roost acl policy delete deploy
    """
    _POLICIES.delete(policy, "acl", "policy")


def _policy_row(policy: Json) -> dict[str, object]:
    attached = policy["JobACL"] or {}
    parts = (attached.get(key) for key in ("Namespace", "JobID", "Group", "Task"))
    return {
        "Name": policy["Name"],
        "Attached to": "/".join(filter(None, parts)),
        "Description": policy["Description"],
    }


@acl.group("token", short_help="Give people and programs tokens of their own.")
def token() -> None:
    """Make, inspect and delete tokens. One is named by its name or its accessor, never its secret.

    \b
    Example:
      roost acl token create --name ci --policy deploy --ttl 720h
    """


_token_flags = flags.together(
    click.option("--name", help="Who or what the token is for."),
    click.option(
        "--type",
        "kind",
        type=click.Choice(["client", "management"]),
        help="A client token may do what its policies allow, a management token everything.",
    ),
    flags.repeated(
        "--policy",
        "policies",
        shell_complete=_POLICIES.complete,
        help="A policy of the token. May be repeated.",
    ),
    flags.repeated(
        "--role",
        "roles",
        shell_complete=_ROLES.complete,
        help="A role of the token. May be repeated.",
    ),
)


@token.command("create", short_help="Make a token, and show its secret once.")
@_token_flags
@flags.duration("--ttl", help="How long it is good for, such as 8h. Default: for ever.")
@flags.as_json
def create_token(
    name: str | None,
    kind: str | None,
    policies: tuple[str, ...],
    roles: tuple[str, ...],
    ttl: int | None,
    as_json: bool,
) -> None:
    """Make a token, by default a client token. Its secret is shown only this once.

    \b
    Examples:
      roost acl token create --name ci --policy deploy --ttl 720h
      roost acl token create --name admin --type management
    """
    client = Client()
    body = {
        "Name": name,
        "Type": kind or "client",
        "Policies": policies,
        "Roles": [{"Name": role} for role in roles],
        "ExpirationTTL": ttl,
    }
    _print_token(client.put(route("acl", "token"), body), as_json, is_new=True)
    _warn_of_missing(client, policies)


@token.command("list", short_help="List the tokens.")
@flags.as_json
def list_tokens(as_json: bool) -> None:
    """List the tokens, oldest first.

    \b
    Example:
      roost acl token list
    """
    print_list(Client().get(route("acl", "tokens")), as_json, _token_row)


@token.command("info", short_help="Show a token.")
@click.argument("token", shell_complete=_complete_token)
@flags.as_json
def show_token(token: str, as_json: bool) -> None:
    """Show TOKEN, without its secret.

    \b
    Example:
      roost acl token info ci
    """
    client = Client()
    _print_token(client.get(route("acl", "token", _find_token(client, token)["ID"])), as_json)


@token.command("self", short_help="Show the token in use.")
@flags.as_json
def own_token(as_json: bool) -> None:
    """Show the token in use, without its secret.

    \b
    Example:
      roost acl token self
    """
    _print_token(Client().get(route("acl", "token", "self")), as_json)


@token.command("update", short_help="Change a token's name, type, policies or roles.")
@click.argument("token", shell_complete=_complete_token)
@_token_flags
@flags.yes
@flags.as_json
def update_token(
    token: str,
    name: str | None,
    kind: str | None,
    policies: tuple[str, ...],
    roles: tuple[str, ...],
    as_json: bool,
) -> None:
    """Change TOKEN. Any --policy or --role replaces all of its policies and roles.

    \b
    Example:
      roost acl token update ci --policy deploy --policy logs
    """
    client = Client()
    body = _find_token(client, token)
    confirm_guess(token, "change", body["Name"] or short(body["ID"]), body["ID"])
    body |= {"Name": body["Name"] if name is None else name, "Type": kind or body["Type"]}
    if policies or roles or kind == "management":
        body |= {"Policies": policies, "Roles": [{"Name": role} for role in roles]}
    _warn_of_missing(client, policies)
    _print_token(client.put(route("acl", "token", body.pop("ID")), body), as_json)


@token.command("delete", short_help="Delete a token.")
@click.argument("token", shell_complete=_complete_token)
@flags.yes
def delete_token(token: str) -> None:
    """Delete TOKEN, which also ends the requests that it has open.

    \b
    Example:
      roost acl token delete ci
    """
    client = Client()
    found = _find_token(client, token)
    name = found["Name"] or short(found["ID"])
    confirm_guess(token, "delete", name, found["ID"])
    client.delete(route("acl", "token", found["ID"]))
    say(f"Token {quoted(name)} is deleted.")


def _find_token(client: Client, typed: str) -> Json:
    tokens = [each | {"ID": each["AccessorID"]} for each in client.get(route("acl", "tokens"))]
    return by_id_or_name("token", typed, tokens)


def _warn_of_missing(client: Client, names: tuple[str, ...]) -> None:
    known = _POLICIES.names(client) if names else []
    for missing in sorted(set(names) - set(known)):
        warn(f"there is no policy {quoted(missing)} yet, so it allows nothing")


def _print_token(token: Json, as_json: bool, is_new: bool = False) -> None:
    if as_json:
        print_json(token if is_new else token | {"SecretID": ""})
    elif is_new:
        print_fields(_token_fields(token) | {"Secret": token["SecretID"]})
        say("Keep the secret: it cannot be shown again.", err=True)
    else:
        print_fields(_token_fields(token))


def _token_fields(token: Json) -> dict[str, object]:
    return {
        "Accessor": token["AccessorID"],
        "Name": token["Name"],
        "Type": token["Type"],
        "Policies": ", ".join(token["Policies"] or ()),
        "Roles": ", ".join(role["Name"] for role in token["Roles"] or ()),
        "Expires": _expiry(token["ExpirationTime"]),
    }


def _token_row(token: Json) -> dict[str, object]:
    return _token_fields(token) | {"Accessor": short(token["AccessorID"])}


def _expiry(timestamp: str | None) -> str:
    if timestamp is None:
        return "never"
    at_ns = moment(timestamp)
    return clock_time(at_ns) + (" (expired)" if at_ns <= time.time_ns() else "")


@acl.group("role", short_help="Name sets of policies.")
def role() -> None:
    """Name sets of policies, so that one change reaches every token with the role.

    \b
    Example:
      roost acl role apply developer --policy deploy --policy logs
    """


@role.command("apply", short_help="Create or change a role.")
@click.argument("name", shell_complete=_ROLES.complete)
@flags.repeated(
    "--policy",
    "policies",
    required=True,
    shell_complete=_POLICIES.complete,
    help="A policy of the role. May be repeated.",
)
@click.option("--description", default="", help="What the role is for.")
def apply_role(name: str, policies: tuple[str, ...], description: str) -> None:
    """Create the role NAME, or replace all of its settings with these.

    \b
    Example:
      roost acl role apply developer --policy deploy --policy logs
    """
    client = Client()
    ids = {role["Name"]: role["ID"] for role in client.get(route("acl", "roles"))}
    links = [{"Name": each} for each in policies]
    body = {"ID": ids.get(name), "Name": name, "Description": description, "Policies": links}
    client.put(route("acl", "role"), body)
    say(f"Role {quoted(name)} is saved.")


@role.command("list", short_help="List the roles and their policies.")
@flags.as_json
def list_roles(as_json: bool) -> None:
    """List the roles and their policies. A client token sees only its own.

    \b
    Example:
      roost acl role list
    """
    roles = Client().get(route("acl", "roles"))
    if as_json:
        print_json(roles)
    else:
        print_table([_role_row(role) for role in sorted(roles, key=lambda role: role["Name"])])


def _role_row(role: Json) -> dict[str, object]:
    return {
        "ID": short(role["ID"]),
        "Name": role["Name"],
        "Policies": ", ".join(each["Name"] for each in role["Policies"]),
        "Description": role["Description"],
    }


@role.command("delete", short_help="Delete a role.")
@click.argument("role", shell_complete=_ROLES.complete)
@flags.yes
def delete_role(role: str) -> None:
    """Delete ROLE. Its tokens lose its policies at once.

    \b
    Example:
      roost acl role delete developer
    """
    client = Client()
    found = by_id_or_name("role", role, client.get(route("acl", "roles")))
    confirm_guess(role, "delete", found["Name"], found["ID"])
    client.delete(route("acl", "role", found["ID"]))
    say(f"Role {quoted(found['Name'])} is deleted.")


@acl.command("bootstrap", short_help="Get a management token, even after all are lost.")
@click.option(
    "--data-dir",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="The leading server's data folder. Being able to write there stands in for a token.",
)
@flags.as_json
def bootstrap(data_dir: Path | None, as_json: bool) -> None:
    """Make a management token, with another or with the running server's data folder.

    \b
    Example:
      sudo roost acl bootstrap --data-dir /var/lib/roost
    """
    client = Client()
    with _secret_in(data_dir) if data_dir else contextlib.nullcontext("") as secret:
        token = client.put(route("acl", "bootstrap"), {"BootstrapSecret": secret})
    _print_token(token, as_json, is_new=True)


@contextlib.contextmanager
def _secret_in(data_dir: Path) -> Iterator[str]:
    path, secret = data_dir / BOOTSTRAP_FILE, str(uuid.uuid4())
    try:
        path.unlink(missing_ok=True)
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            if os.geteuid() == 0:  # The server may run as another user.
                os.fchown(file.fileno(), data_dir.stat().st_uid, -1)
            print(secret, file=file)
    except OSError as error:
        raise Failure(f"cannot write {printable(str(path))}: {error.strerror}") from None
    try:
        yield secret
    finally:
        path.unlink(missing_ok=True)
