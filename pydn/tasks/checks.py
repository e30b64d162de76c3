"""The checks before training that are the same for every task: of the network, and of the backup folder."""

import tempfile
from functools import partial

from pydn.data.data_file import DataFile
from pydn.data.faults import Faults
from pydn.files.reading import exists
from pydn.network.graph import Graph


def check_network(graph: Graph, faults: Faults) -> None:
    """Find what training would refuse in a cfg, whatever the images."""
    faults.errors += graph.training_faults
    for check in (graph.settings.check_policy, graph.check_loss, partial(check_channels, graph)):
        with faults.collecting():
            check()


def check_channels(graph: Graph) -> None:
    """Refuse a network whose input is not an image's."""
    if (channels := graph.input_shape.channels) not in (1, 3):
        cause = f"an image has 3 channels or 1, but this network takes {channels}"
        raise graph.settings.section.error(cause, key="channels")


def check_backup(data: DataFile) -> None:
    """Refuse a backup folder that checkpoints could not be written to. One that is missing is not made."""
    folder = data.folder("backup")
    nearest = next(filter(exists, (folder, *folder.absolute().parents)))
    try:
        tempfile.NamedTemporaryFile(dir=nearest).close()
    except OSError as error:
        reason = (error.strerror or str(error)).lower() if nearest.is_dir() else f"{nearest} is a file"
        cause = f"checkpoints cannot be written to {folder}: {reason}"
        raise data.section.error(cause, key="backup", fix="Set backup to a folder of your own.") from None
