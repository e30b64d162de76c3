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
from pydn.files.writing import holds_labels
from pydn.models.bundled import shipped
from pydn.models.choice import Choice
from pydn.models.finding import find_cfg, find_file, is_model_folder, is_model_name, similar_model
from pydn.models.foreign import is_onnx, refuse_foreign
from pydn.models.origin import cfg_of
from pydn.models.project_folder import ProjectFolder, find_data_set, find_project, is_data_set, is_project
from pydn.tasks.sources import holds_images, is_text_without_images, looks_like_source
from pydn.vision.images import is_image

if TYPE_CHECKING:
    from typing_extensions import Self


@dataclass(frozen=True)
class Arguments(Choice):
    """The parts of a model, and the words that are left."""

    rest: list[str] = field(default_factory=list)

    @classmethod
    def sort(cls, words: Sequence[str], file: str | None = None, *, needs_data: bool = False) -> "Self":
        """Pick out the words that name a model and its data.

        A project's folder stands for its .data file and its cfg. With another model it is just the .data
        file, if it comes first or the command `needs_data`. Otherwise it is a folder of that model's images.
        """
        files, rest = files_by_kind([*words, file] if file else words)
        data = read_data(find_file(files[Kind.DATA])) if Kind.DATA in files else None
        weights = files.get(Kind.WEIGHTS)
        folder = _first_project(rest, needs_data)

        model = files.get(Kind.CFG)
        if model is None:
            model = _model_among([word for word in rest if word != folder], may_be_misspelt=folder is None)
            if model is not None:
                rest.remove(model)

        project = None
        if folder is not None:
            has_other_model = model is not None or _has_cfg_outside(weights, locate(folder))
            gives_data = data is None and (needs_data or [folder] == list(words[:1]))
            if gives_data or not has_other_model:
                rest.remove(folder)
                own_data, cfg = find_data_set(locate(folder))
                data = data or own_data
                if cfg and model is None:
                    model = str(cfg)
                    project = ProjectFolder(own_data, cfg)
        return cls(data, model, weights, files.get(Kind.NAMES), project, rest)

    @classmethod
    def alone(cls, words: Sequence[str], *, needs_data: bool = False) -> "Self":
        """Sort the words of a command that takes nothing but a model and its data."""
        arguments = cls.sort(words, needs_data=needs_data)
        expect_none(arguments.rest)
        return arguments

    @property
    def video(self) -> str | None:
        """The video, if the words that are left name just one."""
        return self.rest[0] if len(self.rest) == 1 and is_video(self.rest[0]) else None

    def for_images(self) -> "Self":
        """Make ready for a command whose other words are images or a video.

        A text of class names is taken out of them. A word that may be a mistaken model or weights is an
        error, since a default would run in its place.
        """
        arguments = self._with_names_from_text()
        if not arguments.weights:
            for place, word in enumerate(arguments.rest):
                if place == 0 or not arguments.model:
                    _require_source(word, is_first=place == 0, has_model=bool(arguments.model))
        return arguments

    def or_names(self, bundled: str | None) -> "Self":
        """Use one of pydn's own names files, unless the user has named the classes."""
        if self.data or self.names or not bundled:
            return self
        return replace(self, names=str(shipped(bundled)))

    def with_model(self) -> "Self":
        """Make ready for a command that needs a model. A first word that is none gets a fitting error."""
        if self.rest and not (self.model or self.data or self.weights):
            first = locate(self.rest[0])
            if not exists(first):
                raise missing(first, "a project's folder or a model")
            if first.is_dir():
                find_project(first)  # says what it lacks
        return self.completed()

    def _with_names_from_text(self) -> "Self":
        """One text that lists no image holds class names. Several have come with the shell's `folder/*`."""
        texts = [word for word in self.rest if is_text_without_images(locate(word))]
        if self.names or len(texts) != 1 or holds_labels(locate(texts[0])):
            return self
        return replace(self, names=texts[0], rest=[word for word in self.rest if word != texts[0]])


def files_by_kind(words: Sequence[str]) -> tuple[dict[Kind, str], list[str]]:
    """The word for each kind of darknet's files, and the other words."""
    files: dict[Kind, str] = {}
    rest = []
    for word in words:
        kind = kind_named(word)
        if kind is None:
            rest.append(word)
        elif files.setdefault(kind, word) != word:
            noun = "model" if is_onnx(Path(word)) or is_onnx(Path(files[kind])) else kind.value
            raise PydnError(f"{files[kind]} and {word} are each a {noun}", fix="Name only one.")
    return files, rest


def kind_named(word: str) -> Kind | None:
    """Which of darknet's files a word names, if any.

    An ONNX file takes the place of a cfg. Any other program's model is an error.
    """
    if is_image(Path(word)):
        return None
    if is_onnx(Path(word)):
        return Kind.CFG
    kind = kind_of(locate(word))
    if kind is None:
        refuse_foreign(Path(word))
    return kind


def _first_project(words: Sequence[str], needs_data: bool) -> str | None:
    fits = is_data_set if needs_data else is_project
    return next((word for word in words if word.strip() and fits(locate(word))), None)


def _has_cfg_outside(weights: str | None, folder: Path) -> bool:
    cfg = cfg_of(find_file(weights)) if weights else None
    return cfg is not None and folder.resolve() not in cfg.resolve().parents


def _model_among(words: Sequence[str], may_be_misspelt: bool) -> str | None:
    """The word that names a model. A first word that names nothing at all may be a misspelt one."""
    for place, word in enumerate(words):
        if place > 0 and is_image(Path(word)):
            continue
        path = locate(word)
        if is_model_name(word) and (place == 0 or not exists(path)):
            return word
        if word.strip() and is_model_folder(path) and not is_project(path):
            return word
    if may_be_misspelt and words:
        first = words[0]
        if not (looks_like_source(first) or set(first) & set("/\\") or exists(locate(first))):
            return first
    return None


def _require_source(word: str, *, is_first: bool, has_model: bool) -> None:
    """Raise an error unless a word stands for images. A later file may have come with `folder/*`."""
    if looks_like_source(word):
        return
    path = locate(word)
    if not exists(path):
        if is_model_name(word):
            raise PydnError(f"{word} is a second model", fix="Name only one.")
        is_bare_word = not path.suffix and len(path.parts) == 1
        if similar_model(word) or (is_bare_word and not has_model):
            find_cfg(word)  # says that there is no such model, and suggests the nearest
        raise missing(path, "weights or images" if has_model else "a model or images")
    if has_model and path.is_dir():
        return
    if (is_first or path.is_dir()) and not holds_images(path):
        if path.is_dir():
            fix = "To run a model that is kept there, name its files."
            raise PydnError("there are no images in this folder", path=path, fix=fix)
        fix = "To take only the images of a folder, name the folder."
        raise PydnError("this is neither an image nor a darknet model", path=path, fix=fix)
