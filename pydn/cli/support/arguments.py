"""Sorting a command's positional arguments, which may come in any order."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from pydn.cli.support.flags import expect_none
from pydn.data.data_file import read_data
from pydn.errors import PydnError
from pydn.files.kinds import Kind, is_video, kind_of
from pydn.files.reading import exists, locate, missing
from pydn.models.bundled import shipped
from pydn.models.choice import Choice, cfg_beside
from pydn.models.finding import find_file, is_model_name
from pydn.models.project_folder import ProjectFolder, find_data_set, find_project, is_data_set, is_project
from pydn.vision.images import is_image

if TYPE_CHECKING:
    from typing_extensions import Self


@dataclass(frozen=True)
class Arguments(Choice):
    """The parts of a model, and the words that are left."""

    rest: list[str] = field(default_factory=list)

    @classmethod
    def sort(cls, words: Sequence[str], file: str | None = None, *, needs_data: bool = False) -> "Self":
        """A project's folder stands for its .data file and its cfg.

        With another model it is just the .data file, if it comes first or the command `needs_data`.
        Otherwise it is a folder of that model's images.
        """
        found: dict[Kind, str] = {}
        rest = []
        for word in [*words, file] if file else words:
            kind = None if is_image(Path(word)) else kind_of(locate(word))
            if kind is None:
                rest.append(word)
            elif found.setdefault(kind, word) != word:
                raise PydnError(f"{found[kind]} and {word} are each a {kind.value}", fix="Name only one.")
        fits = is_data_set if needs_data else is_project
        folder = next((word for word in rest if word.strip() and fits(locate(word))), None)
        others = [word for word in rest if word != folder]
        if Kind.CFG not in found and others and _is_model(others[0], may_be_misspelt=folder is None):
            rest.remove(found.setdefault(Kind.CFG, others[0]))
        data = read_data(find_file(found[Kind.DATA])) if Kind.DATA in found else None
        model, project = found.get(Kind.CFG), None
        beside = cfg_beside(found.get(Kind.WEIGHTS))
        is_outside = folder and beside and locate(folder).resolve() not in Path(beside).resolve().parents
        is_other = model or is_outside
        if folder and (not is_other or (not data and (needs_data or [folder] == list(words[:1])))):
            rest.remove(folder)
            own_data, cfg = find_data_set(locate(folder))
            data = data or own_data
            if cfg and not model:
                model, project = str(cfg), ProjectFolder(own_data, cfg)
        return cls(data, model, found.get(Kind.WEIGHTS), found.get(Kind.NAMES), project, rest)

    @classmethod
    def alone(cls, words: Sequence[str], *, needs_data: bool = False) -> "Self":
        """For a command that takes nothing but a model and its data."""
        expect_none((arguments := cls.sort(words, needs_data=needs_data)).rest)
        return arguments

    def or_names(self, bundled: str | None) -> "Self":
        return self if self.data or self.names or not bundled else replace(self, names=str(shipped(bundled)))

    def with_model(self) -> "Self":
        """Where a model must be named, a first word that is none gets the message that suits it."""
        if self.rest and not (self.model or self.data or self.weights):
            if not exists(first := locate(self.rest[0])):
                raise missing(first, "a project's folder or a model")
            if first.is_dir():
                find_project(first)  # says what it lacks
        return self.with_namesake()


def _is_model(word: str, may_be_misspelt: bool) -> bool:
    """A word that names nothing else may be taken for a misspelt model, which gets the better message."""
    if is_model_name(word):
        return True
    looks_like_input = is_image(Path(word)) or is_video(word) or word.endswith(".txt")
    return may_be_misspelt and not (looks_like_input or set(word) & set("*?[/\\") or exists(locate(word)))
