"""Weights that an earlier release trained on a bundled network, which has since changed."""

import logging

from pydn.files.reading import exists
from pydn.models.bundled import is_bundled, shipped
from pydn.models.files import ModelFiles

log = logging.getLogger(__name__)

_FORMER_NETWORKS = {("shakespeare.cfg", 2_548_244): "cfg/0.2.0/shakespeare.cfg"}
"""By the name of today's cfg, and the size of the weights in bytes."""


def with_former_network(files: ModelFiles) -> ModelFiles:
    """The same files, unless the weights are of the network that their bundled cfg used to hold."""
    if not (is_bundled(files.cfg.resolve()) and files.weights and exists(files.weights)):
        return files
    former = _FORMER_NETWORKS.get((files.cfg.name, files.weights.stat().st_size))
    if former is None:
        return files
    log.info("%s is of the network in %s.", files.weights, former)
    return files._replace(cfg=shipped(former))
