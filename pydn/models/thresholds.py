"""The threshold at which a detector's weights had their best F1.

Weights files stay darknet's, so thresholds are kept beside them, in NAME.thresholds. That is a JSON object
from the fingerprints of weights to their thresholds. Weights that are renamed keep theirs, and weights that
are written over, by darknet too, lose it.
"""

import json
import logging
from pathlib import Path
from typing import Annotated

from pydn.files.writing import replacing
from pydn.formats.checkpoint_names import THRESHOLDS
from pydn.network.network import Network

log = logging.getLogger(__name__)


def keep_threshold(path: Path, network: Network, thresh: float) -> None:
    """Add the threshold of the weights that a network has now to the file at `path`."""
    thresholds = _read(path) | {network.fingerprint(): thresh}
    with replacing(path) as file:
        file.write(json.dumps(thresholds, indent=1).encode())


def best_threshold(weights: Path, network: Network) -> float | None:
    """The threshold of a network that was loaded from `weights`, if one is kept.

    Weights that were moved aside, to replaced-N/, have theirs in the folder above.
    """
    folder = weights.resolve().parent
    paths = [*folder.parent.glob(f"*{THRESHOLDS}"), *folder.glob(f"*{THRESHOLDS}")]
    thresholds = {fingerprint: thresh for path in paths for fingerprint, thresh in _read(path).items()}
    return thresholds.get(network.fingerprint()) if thresholds else None


def _read(path: Path) -> dict[str, float]:
    import msgspec

    fraction = Annotated[float, msgspec.Meta(ge=0, le=1)]
    try:
        return msgspec.convert(json.loads(path.read_bytes()), dict[str, fraction])
    except FileNotFoundError:
        return {}
    except (OSError, ValueError):
        log.warning("%s cannot be read, so the thresholds in it are not used.", path)
        return {}
