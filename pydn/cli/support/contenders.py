"""Reading a line that names a data set, and models to score on it."""

from collections.abc import Sequence
from dataclasses import replace

from pydn.cli.support.arguments import kind_named
from pydn.data.data_file import DataFile
from pydn.files.kinds import Kind
from pydn.files.reading import locate
from pydn.models.choice import Choice, data_named
from pydn.models.finding import find_file, is_model_folder, is_model_name
from pydn.models.origin import cfg_of
from pydn.models.project_folder import is_data_set, is_project


def contenders(words: Sequence[str]) -> tuple[DataFile, list[Choice]] | None:
    """The data set and the models, or None unless the words name a set and then nothing but models.

    The set is a .data file, or a folder that comes first. Weights go with the cfg before them.
    """
    kinds = [kind_named(word) for word in words]
    if Kind.DATA in kinds:
        data_place = kinds.index(Kind.DATA)
    elif words and words[0].strip() and is_data_set(locate(words[0])):
        data_place = 0
    else:
        return None

    models: list[Choice] = []
    for place, (word, kind) in enumerate(zip(words, kinds, strict=True)):
        if place == data_place:
            continue
        if kind is Kind.WEIGHTS:
            _add_weights(models, word)
        elif kind is Kind.CFG:
            _add_cfg(models, word)
        elif kind is Kind.NAMES and models and models[-1].names is None:
            models[-1] = replace(models[-1], names=word)
        elif kind is None and _is_whole_model(word):
            models.append(Choice(model=word))
        else:
            return None
    if not models:
        return None
    data = data_named(words[data_place])
    return data, [replace(model, data=data) for model in models]


def labelled(models: Sequence[Choice]) -> dict[str, Choice]:
    """Call each model by its weights or its name or, if two would share that, by all of its words."""
    short = {model.weights or model.model or "": model for model in models}
    if len(short) == len(models):
        return short
    return {" ".join(filter(None, (model.model, model.weights, model.names))): model for model in models}


def _is_whole_model(word: str) -> bool:
    path = locate(word)
    return bool(word.strip()) and (is_model_name(word) or is_project(path) or is_model_folder(path))


def _add_weights(models: list[Choice], weights: str) -> None:
    """Weights complete the model before them, unless that is whole and they have a cfg of their own."""
    last = models[-1] if models else Choice()
    has_own_cfg = cfg_of(find_file(weights)) is not None
    follows_cfg = last.model is not None and kind_named(last.model) is Kind.CFG
    if last.model and not last.weights and (follows_cfg or not has_own_cfg):
        models[-1] = replace(last, weights=weights)
    elif follows_cfg and not has_own_cfg:
        models.append(replace(last, weights=weights))
    else:
        models.append(Choice(weights=weights))


def _add_cfg(models: list[Choice], cfg: str) -> None:
    """A cfg completes the weights before it, unless those have another cfg of their own."""
    last = models[-1] if models else Choice()
    if last.weights and not last.model:
        own_cfg = cfg_of(find_file(last.weights))
        if own_cfg is None or own_cfg.resolve() == find_file(cfg).resolve():
            models[-1] = replace(last, model=cfg)
            return
    models.append(Choice(model=cfg))
