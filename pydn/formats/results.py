"""darknet's JSON of detections."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from pydn.files.writing import replacing


class Found(NamedTuple):
    class_id: int
    name: str
    box: tuple[float, float, float, float]  # centre and size, as fractions of the image
    confidence: float
    track_id: int | None = None
    crossed: str | None = None  # the direction in which it has just crossed the line


class JsonArray:
    """An array whose records are written as they come, so that memory does not grow with their number."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.count = 0
        self.is_whole = True

    def add(self, record: str) -> None:
        # A path in no encoding holds lone surrogates, and their escapes are valid JSON.
        text = ((", \n" if self.count else "") + record).encode(errors="backslashreplace")
        try:
            self._file.write(text)
        except OSError:
            self.is_whole = False
            raise
        self.count += 1


@contextmanager
def json_array(path: Path) -> Iterator[JsonArray]:
    """A run that is interrupted, or fails after its first record, still leaves valid JSON of what it did."""
    failure: BaseException | None = None
    with replacing(path) as file:
        file.write(b"[\n")
        array = JsonArray(file)
        try:
            yield array
        except (Exception, KeyboardInterrupt) as error:
            if not (array.count and array.is_whole):
                raise
            failure = error
        file.write(b"\n]")
    if failure:
        raise failure


def frame_record(
    frame_id: int, filename: str | None, objects: Iterable[Found], seconds: float | None = None
) -> str:
    """Spaced as darknet spaces it, for the scripts that read it line by line."""
    lines = ", \n".join(map(_object_record, objects))
    source = "" if filename is None else f' "filename":{_string(filename)}, \n'
    source += "" if seconds is None else f' "seconds":{seconds:.3f}, \n'
    return f'{{\n "frame_id":{frame_id}, \n{source} "objects": [ \n{lines}\n ] \n}}'


def _object_record(found: Found) -> str:
    x, y, width, height = found.box
    box = f'{{"center_x":{x:f}, "center_y":{y:f}, "width":{width:f}, "height":{height:f}}}'
    label = f'"class_id":{found.class_id}, "name":{_string(found.name)}'
    if found.track_id is not None:
        label += f', "track_id":{found.track_id}'
    if found.crossed:
        label += f', "crossed":{_string(found.crossed)}'
    return f'  {{{label}, "relative_coordinates":{box}, "confidence":{found.confidence:f}}}'


def _string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
