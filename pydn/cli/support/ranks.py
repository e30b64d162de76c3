"""Running as one of several MPI ranks: starting them, joining them, and leaving."""

import os
import shutil
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, NoReturn

import click

from pydn.cli.support import console
from pydn.errors import PydnError
from pydn.signals import catching_signals

if TYPE_CHECKING:  # `main` imports this module, and must prepare the process before NumPy loads
    from pydn.network.team import Team
    from pydn.tasks.model import Options
    from pydn.training.mpi import MpiTeam

_GRACE_SECONDS = 3

joined: "MpiTeam | None" = None
"""Like MPI itself, this is the whole process's."""


def join(gpus: Sequence[int] = ()) -> "Team":
    """Join the other ranks, if there are any. With several `gpus` and no launcher yet, start them first."""
    from pydn.network.team import ALONE
    from pydn.training.mpi import MpiTeam, launched_ranks

    global joined
    if launched_ranks() == 1:
        return _restart_as_ranks(len(gpus)) if len(gpus) > 1 else ALONE
    joined = joined or MpiTeam()
    console.is_muted = not joined.leads
    if gpus:
        if len(gpus) != joined.local_size:
            cause = f"-gpus names {len(gpus)} cards, but this host has {joined.local_size} ranks"
            raise PydnError(cause, fix="Start a rank for each card, or leave out -gpus.")
        joined.batches = joined.size
    return joined


def shared(options: "Options") -> "Options":
    """The options of a command whose work the ranks share."""
    return replace(options, team=join())


def leave() -> None:
    """Part from the other ranks, at the end of a command that did not fail."""
    if joined:
        joined.finish()


def report_failure(error: object) -> None:
    """Show an error once. Most are every rank's, so the others wait for the leader to end the job."""
    if joined and not joined.leads:
        time.sleep(_GRACE_SECONDS)
        console.is_muted = False
        error = f"rank {joined.rank}: {error}"
    console.report(error)


def _restart_as_ranks(count: int) -> NoReturn:
    launcher = shutil.which("mpiexec")
    if not (launcher and find_spec("mpi4py")):
        fix = "Install pydn's mpi extra, and MPICH, Open MPI or Microsoft MPI with its mpiexec."
        raise PydnError("training on several GPUs needs MPI", fix=fix)
    command = [sys.executable, "-m", "pydn", *click.get_current_context().obj]
    if sys.platform == "win32":
        import subprocess

        # Its execv would return to the prompt at once, and split arguments at their spaces.
        with catching_signals():  # Ctrl-C is for the ranks
            sys.exit(subprocess.call([launcher, "-n", str(count), *command]))
    # Open MPI would bind each rank to one core, which cannot prepare a GPU's images.
    os.execv(launcher, [launcher, "-n", str(count), "--bind-to", "none", *command])
