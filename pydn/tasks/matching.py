"""Matching a model's classes with those of a data set."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pydn.data.dataset import numbered_name
from pydn.data.partners import partners_by_name
from pydn.errors import PydnError
from pydn.models.names import COCO_CLASSES
from pydn.tasks.model import Model
from pydn.vision.boxes import Indices
from pydn.wording import counted, some_of

log = logging.getLogger(__name__)

NO_PARTNER = -1


class Matching(NamedTuple):
    """Which of a set's classes each of a model's classes is."""

    names: list[str]  # of the set's classes
    partners: Indices  # for each of the model's classes, one of the set's or `NO_PARTNER`

    @classmethod
    def by_number(cls, names: Sequence[str]) -> "Matching":
        """The matching of a model that has these very classes, in this order."""
        return cls(list(names), np.arange(len(names)))

    @property
    def unknown(self) -> list[int]:
        """The set's classes that the model does not have."""
        return np.setdiff1d(np.arange(len(self.names)), self.partners).tolist()

    @property
    def spare(self) -> list[int]:
        """The model's classes that the set does not have."""
        return np.flatnonzero(self.partners == NO_PARTNER).tolist()


def match_classes(model: Model, set_names: Sequence[str]) -> Matching:
    """Match classes by name, and say which have no partner.

    If no name agrees but the counts do, the classes go by number.
    """
    has_same_count = model.classes == len(set_names)
    if model.own_names is None and has_same_count:  # as in darknet, the .data file then names its classes
        return Matching.by_number(set_names)
    if model.own_names is None and model.classes != COCO_CLASSES:
        cause = (
            f"this model's {counted(model.classes, 'class')} have no names, and the set has {len(set_names)}"
        )
        raise PydnError(cause, path=model.files.named, fix="Name its .names file, or put that beside it.")

    partners = partners_by_name(model.names, set_names)
    if all(partner is None for partner in partners):
        return _without_shared_names(model, set_names)
    numbers = [NO_PARTNER if partner is None else partner for partner in partners]
    matching = Matching(list(set_names), np.array(numbers, np.intp))
    _explain(matching, model)
    return matching


def _without_shared_names(model: Model, set_names: Sequence[str]) -> Matching:
    both = f"the model has {some_of(model.names)}, and the set has {some_of(set_names)}"
    if model.classes != len(set_names):
        fix = "Classes are matched by name: call the same class alike in both names files."
        raise PydnError(f"no class name agrees: {both}", path=model.path, fix=fix)
    log.warning("%s: no class name agrees, so the classes are matched by number: %s.", model.path, both)
    is_unnamed = all(name == numbered_name(class_id) for class_id, name in enumerate(set_names))
    return Matching.by_number(model.names if is_unnamed else set_names)


def _explain(matching: Matching, model: Model) -> None:
    unknown = [matching.names[class_id] for class_id in matching.unknown]
    spare = [model.names[class_id] for class_id in matching.spare]
    if unknown:
        message = "%s has no partner for %s of the set, which it can never get right: %s."
        log.warning(message, model.path, counted(len(unknown), "class"), some_of(unknown))
    if spare:
        message = "The set has no partner for %s of %s: %s."
        log.warning(message, counted(len(spare), "class"), model.path, some_of(spare))
    if not (unknown or spare) and matching.partners.tolist() != list(range(model.classes)):
        log.info("%s has the set's classes in another order, so they are matched by name.", model.path)
