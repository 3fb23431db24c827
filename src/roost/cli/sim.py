"""`roost sim`."""

import functools
import multiprocessing
import signal
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from roost.cli import flags
from roost.cli.command import Command, Failure
from roost.cli.daemon.loading import loading_daemon

if TYPE_CHECKING:
    from roost.sim.run import Outcome

_STORIES_SHOWN = 3


@click.command("sim", cls=Command, context_settings={"show_default": True})
@click.option(
    "--seeds", type=flags.positive_number, default=1, metavar="N", help="How many seeds to run."
)
@click.option("--seed", type=flags.whole_number, default=0, metavar="N", help="The first seed.")
@click.option(
    "--jobs", type=flags.positive_number, default=1, metavar="N", help="How many processes to use."
)
@click.option("--trace", is_flag=True, help="Print all that happens, whether or not a seed fails.")
def command(seeds: int, seed: int, jobs: int, trace: bool) -> None:
    """Run Roost's own decision code through simulated faults, and check its invariants.

    A seed gives a cluster, its jobs and its faults, and always replays exactly. Nothing real is
    touched. The exit status is 1 if any seed fails.

    \b
    Examples:
      roost sim --seeds 1000 --jobs 2
      roost sim --seed 417 --trace
    """
    marks: Counter[str] = Counter()
    failed: list[int] = []
    for outcome in _outcomes(range(seed, seed + seeds), jobs, trace):
        marks += outcome.marks
        if outcome.story and (trace or len(failed) < _STORIES_SHOWN):
            click.echo("\n  ".join([f"Seed {outcome.seed}", *outcome.story]))
        if outcome.violation:
            failed.append(outcome.seed)
            click.echo(f"Seed {outcome.seed} failed. {outcome.violation}")
    click.echo("Reached:")
    for branch, count in sorted(marks.items()):
        click.echo(f"{count:>11,}  {branch}")
    if failed:
        replay = f"roost sim --seed {failed[0]} --trace"
        raise Failure(
            f"{len(failed):,} of {seeds:,} seeds failed; replay the first with `{replay}`"
        )
    click.echo(f"Seed {seed} passed." if seeds == 1 else f"All {seeds:,} seeds passed.")


def _outcomes(seeds: range, jobs: int, trace: bool) -> "Iterator[Outcome]":
    """In the order of their seeds, however many processes run them."""
    with loading_daemon():  # A simulated cluster makes garbage as a real one does.
        from roost.sim.run import run_seed

    run = functools.partial(run_seed, whole_trace=trace)
    processes = min(jobs, len(seeds), multiprocessing.cpu_count())
    if processes == 1:
        yield from map(run, seeds)
        return
    with multiprocessing.Pool(processes, signal.signal, (signal.SIGINT, signal.SIG_IGN)) as pool:
        yield from pool.imap(run, seeds, chunksize=4)
