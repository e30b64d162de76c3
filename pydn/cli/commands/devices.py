"""`devices`."""

import shutil
from collections.abc import Iterator, Sequence
from importlib.util import find_spec

from pydn.backends.cuda.cards import Card, find_cards
from pydn.backends.cuda.cudnn import Cudnn
from pydn.backends.cuda.installation import import_cupy
from pydn.backends.devices import backend_for
from pydn.cli.support import console
from pydn.cli.support.flags import command, expect_none
from pydn.errors import PydnError
from pydn.tasks.devices import check_card


@command("devices")
def devices(words: Sequence[str]) -> None:
    """

    List the CPU and the GPUs, or say why there is no GPU.

    Each GPU runs and trains a small network, which is compared with the CPU's.
    """
    expect_none(words)
    console.result(f"CPU: {backend_for('cpu')}")
    try:
        for line in _gpu_lines():
            console.result(line)
    except PydnError as error:
        console.result(f"GPU: {error}")
    console.result(f"MPI: {_mpi()}")


def _gpu_lines() -> Iterator[str]:
    found = find_cards()
    yield f"CuPy: {import_cupy().__version__}"
    yield f"cuDNN: {_cudnn(found[0])}"
    for number, name, memory, (major, minor) in found:
        try:
            check_card(number)
            verdict = "It agrees with the CPU."
        except PydnError as error:
            verdict = f"`auto` will not use it: {error}"
        yield f"GPU {number}: {name}, {memory / 1e9:.0f} GB, compute capability {major}.{minor}. {verdict}"


def _cudnn(card: Card) -> str:
    try:
        return Cudnn(import_cupy(), card).version
    except PydnError as error:
        return f"{error} Convolutions are several times slower without it."


def _mpi() -> str:
    launcher, lacking = shutil.which("mpiexec"), []
    if not find_spec("mpi4py"):
        lacking.append("pydn's mpi extra")
    if not launcher:
        lacking.append("MPICH or Open MPI")
    if lacking:
        return f"to train on several GPUs or machines, install {' and '.join(lacking)}."
    return str(launcher)
