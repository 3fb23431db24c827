"""What all commands share: lazy loading, Nomad's spelling of flags, and how they fail.

Every error, a wrong flag included, exits with its command's `error_status`. Click's own status for
a wrong flag is 2, which here says that a job cannot be placed.
"""

import contextlib
import enum
import importlib
from collections.abc import Iterator, Mapping
from typing import Any

import click

_BROKEN_PIPE = 141  # As a shell reports SIGPIPE.


class Outcome(enum.IntEnum):
    """How what a command waited for has ended. The values are exit statuses."""

    SUCCEEDED = 0
    FAILED = 1
    UNPLACED = 2
    HELD = 3


class Failure(click.ClickException):
    """Ends a command with a message for its user."""


class Command(click.Command):
    def __init__(self, *args: Any, error_status: int = 1, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.error_status = error_status

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with self._failing_plainly():
            return super().parse_args(ctx, self._with_two_dashes(ctx, args))

    def invoke(self, ctx: click.Context) -> Any:
        with self._failing_plainly():
            return super().invoke(ctx)

    def _with_two_dashes(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Read `-detach`, as Nomad's users type it, as `--detach`."""
        options = [param for param in self.get_params(ctx) if isinstance(param, click.Option)]
        takes_value = {
            flag: not each.is_flag for each in options for flag in each.opts + each.secondary_opts
        }
        spelled: list[str] = []
        for arg in args:
            is_value = "--" in spelled or (spelled and takes_value.get(spelled[-1]))
            is_long = arg.startswith("-") and "-" + arg.partition("=")[0] in takes_value
            spelled.append("-" + arg if is_long and not is_value else arg)
        return spelled

    @contextlib.contextmanager
    def _failing_plainly(self) -> Iterator[None]:
        try:
            try:
                yield
            except BrokenPipeError:
                raise click.exceptions.Exit(_BROKEN_PIPE) from None
            except OSError as error:
                place = f"{error.filename}: " if error.filename else ""
                raise Failure(f"{place}{error.strerror or error}") from None
        except click.ClickException as error:
            error.show()
            raise click.exceptions.Exit(self.error_status) from None


class Group(Command, click.Group):
    """Has the commands that are declared on it, in that order, or those that `summaries` names.

    One of those is imported only when it is used, so that listing them imports none. It is in the
    module of its name in `package`, unless `modules` names another.
    """

    command_class = Command
    group_class = type  # Click's way to say "this class".

    def __init__(
        self,
        *args: Any,
        package: str = "",
        summaries: Mapping[str, str] | None = None,
        modules: Mapping[str, str] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        self._package = package
        self._summaries = dict(summaries or {})
        self._modules = modules or {}

    def add_command(self, cmd: click.Command, name: str | None = None) -> None:
        super().add_command(cmd, name)
        self._summaries[name or cmd.name or ""] = cmd.short_help or ""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._summaries)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in self._summaries and cmd_name not in self.commands:
            self.add_command(self._import(cmd_name))
        return self.commands.get(cmd_name)

    def _import(self, name: str) -> click.Command:
        module = self._modules.get(name, name.replace("-", "_"))
        members = vars(importlib.import_module(f"{self._package}.{module}")).values()
        command = next(m for m in members if isinstance(m, click.Command) and m.name == name)
        command.short_help = self._summaries[name]
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in self._summaries and not ctx.resilient_parsing:
            from roost.model.problem import did_you_mean, quoted

            ctx.fail(f"no command {quoted(args[0])}{did_you_mean(args[0], self._summaries)}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(self._summaries.items()))


class WithWords(Command):
    def _with_two_dashes(self, ctx: click.Context, args: list[str]) -> list[str]:
        """The words of its argument `words` are the command's own, whatever they look like."""
        spelled = super()._with_two_dashes(ctx, args)
        words = self.make_parser(ctx).parse_args(list(spelled))[0].get("words")
        own = len(args) - (len(words) if isinstance(words, tuple) else 0)
        return spelled[:own] + args[own:]
