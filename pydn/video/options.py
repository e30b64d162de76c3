"""What the user asks of a run over a video."""

from pathlib import Path
from typing import NamedTuple


class Playing(NamedTuple):
    """The source, the outputs and the limits of a run, under darknet's names for them."""

    camera: int = 0
    skip: int = 0
    out_filename: Path | None = None
    json_file_output: Path | None = None
    prefix: str | None = None
    dont_show: bool = False
    dontdraw_bbox: bool = False
    benchmark: bool = False
    time_limit_sec: float = 0
    mjpeg_port: int = -1
    json_port: int = -1
    host: str = "127.0.0.1"
