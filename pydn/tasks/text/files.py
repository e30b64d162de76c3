"""Finding a text model's files."""

import logging
from dataclasses import replace
from pathlib import Path

from pydn.errors import PydnError
from pydn.models.choice import Choice
from pydn.models.files import ModelFiles
from pydn.models.finding import SHAKESPEARE, bundled_model, find_file, weights_beside
from pydn.models.origin import cfg_of

log = logging.getLogger(__name__)


def text_model_files(choice: Choice, *, needs_weights: bool) -> ModelFiles:
    """The files of a text model. If no cfg is named or goes with the weights, it is the bundled one."""
    unused = choice.names or (choice.data and choice.data.path)
    if unused:
        raise PydnError(f"a text model has no use for {unused}")
    bundled = bundled_model(SHAKESPEARE)
    own_cfg = cfg_of(find_file(choice.weights)) if choice.weights else None
    files = replace(choice, model=choice.model or str(own_cfg or bundled.cfg)).files(needs_weights=False)
    if files.weights or not needs_weights:
        return files

    weights = None
    if choice.model:
        # `rnn train` writes to the working directory's backup folder, wherever the cfg is.
        weights = weights_beside(files.cfg) or weights_beside(Path(files.cfg.name))
    if weights is None and files.cfg.resolve() == bundled.cfg.resolve():
        weights = bundled.weights
    if weights is None:
        fix = "Name its weights, or train some with `pydn rnn train`."
        raise PydnError("no weights are named, and there are none for this cfg", path=files.cfg, fix=fix)
    log.info("Weights: %s.", weights)
    return files._replace(weights=weights)
