"""What the flags for outputs ask for. The suffix of -out chooses between results, a picture and a video."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from pydn.errors import PydnError
from pydn.files.reading import exists, locate
from pydn.files.suffixes import checked_suffix, format_suffix
from pydn.files.writing import is_stream
from pydn.reports.records import names_results, results_suffix
from pydn.tasks.detector.outputs import CROPS, Destinations
from pydn.video.formats import FORMATS
from pydn.video.options import Playing
from pydn.vision.images import IMAGE_SUFFIXES

_PICTURE = Path("predictions.jpg")


class Wanted(NamedTuple):
    """The flags of `detector test` that ask for outputs."""

    out: str | None = None
    prefix: Path | None = None
    save_crops: bool = False
    save_labels: bool = False
    dont_show: bool = False

    @property
    def own_paths(self) -> list[Path]:
        """What an earlier run left, which a folder's images do not include."""
        return [_PICTURE, self.prefix or CROPS]

    def for_images(self) -> Destinations:
        """Where the results of still images go. There is always a picture."""
        records = None
        picture = None if self.prefix else _PICTURE
        if self.out is not None:
            path = output_file(self.out)
            if _takes_results(path):
                records = path
            else:
                picture = _with_suffix(path, IMAGE_SUFFIXES, ".jpg", "a picture")
        return Destinations(records, picture, self.prefix, self.save_crops, self.save_labels)

    def for_video(self, source: str) -> Playing:
        """Where the results of a video go. There is always an annotated video."""
        if self.save_crops or self.save_labels:
            raise PydnError("-save_crops and -save_labels are for still images")
        playing = with_out(Playing(dont_show=self.dont_show or bool(self.prefix)), self.out)
        name = Path(source).stem if self.prefix and exists(locate(source)) else _PICTURE.stem
        usual = (self.prefix or Path()) / f"{name}.mp4"
        return playing._replace(out_filename=playing.out_filename or usual)


def with_out(playing: Playing, out: str | None) -> Playing:
    """Let -out stand for -json_file_output or for -out_filename, as its suffix says."""
    if out is None:
        return playing
    path = output_file(out)
    if _takes_results(path):
        if playing.json_file_output:
            raise PydnError("-out and -json_file_output each name a file of results", fix="Give only one.")
        return playing._replace(json_file_output=path)
    if playing.out_filename:
        raise PydnError("-out and -out_filename each name a video", fix="Give only one.")
    return playing._replace(out_filename=_with_suffix(path, FORMATS, ".mp4", "a video"))


def output_file(out: str) -> Path:
    """The value of -out. As a `Path` it would lose the slash that shows that a folder was meant."""
    is_folder = out.endswith(("/", os.sep)) or (exists(Path(out)) and Path(out).is_dir())
    if not out or is_folder:
        raise PydnError("-out names a file, not a folder", path=out or None, fix="Use -prefix for a folder.")
    return Path(out)


def results_file(out: str | None) -> Path | None:
    """The value of -out, for a command that writes nothing but JSON or CSV."""
    if out is None:
        return None
    path = output_file(out)
    results_suffix(path)
    return path


def _takes_results(path: Path) -> bool:
    return names_results(path) or (is_stream(path) and not format_suffix(path))


def _with_suffix(path: Path, known: Collection[str], usual: str, noun: str) -> Path:
    fix = f"End the name with .json or .csv for the results, or with {usual} for {noun}."
    return path if checked_suffix(path, known, fix) else Path(f"{path}{usual}")
