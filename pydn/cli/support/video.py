"""What the commands on a video share: flags, darknet's lines for each frame, and stopping by signal."""

import sys
from collections.abc import Callable
from pathlib import Path

import click

from pydn import progress
from pydn.cli.support import console
from pydn.cli.support.flags import COUNT, Number, combined, gathered, ignored, option, switch
from pydn.errors import PydnError
from pydn.files.reading import locate
from pydn.files.writing import Guard
from pydn.models.files import ModelFiles
from pydn.signals import catching_signals, stopped_status
from pydn.tasks.model import Options
from pydn.video.capture import open_video
from pydn.video.frames import Video
from pydn.video.options import Playing
from pydn.video.pipeline import Pace, Result, Watcher, check_outputs, play

_PORT = click.IntRange(-1, 65535)  # -1 is darknet's way to say none, and 0 takes any free one

playing_flags = combined(
    gathered(
        "playing",
        Playing,
        option("-c N", COUNT, "The camera, if no video is named.", 0, parameter="camera"),
        option("-s N", COUNT, "Skip this many frames after each.", 0, parameter="skip"),
        option("-out_filename FILE", Path, "Write the annotated video."),
        option("-json_file_output FILE", Path, "Write the results of each frame, as X.json or X.csv."),
        option("-prefix P", str, "Write each frame as P_00000001.jpg, and open no window."),
        switch("-dont_show", "Open no window."),
        switch("-dontdraw_bbox", "Leave the frames as they are."),
        switch("-benchmark", "Print only the frame rate, and open no window."),
        option("-time_limit_sec N", Number(0), "Stop after this long; 0 for no limit.", 0),
        option("-mjpeg_port N", _PORT, "Serve the annotated frames to browsers.", -1),
        option("-json_port N", _PORT, "Serve the JSON records.", -1),
        option("-host A", str, "The address to serve on; 0.0.0.0 lets anyone in.", Playing().host),
    ),
    option("-out FILE", str, "Short for one of the two flags for files, as its suffix says."),
    ignored("the window can be resized, and the source sets the rate", "-fullscreen, -w N, -h N, -fps N"),
    ignored("pydn does not average frames; -track steadies the results", "-avg N, -avgframes N"),
    ignored("pydn sends nothing; read -json_port instead", "-http_post_host H"),
    ignored("it is for training", "-clear, -gpus L, -map, -show_imgs"),
)


def open_source(words: list[str], files: ModelFiles, options: Options, playing: Playing) -> Video:
    """Open the video that the words name, or else the camera, once the outputs are known to be sound."""
    if len(words) > 1:
        raise PydnError(f"this command takes one video, so it has no use for {words[1]}")
    word = words[0] if words else str(playing.camera)
    source = int(word) if word.isdecimal() else word
    check_outputs(playing, Guard(*map(locate, words), *files.paths, force=options.force))
    return open_video(source, options.reader, with_sound=bool(playing.out_filename))


def play_aloud(
    video: Video, watcher: Watcher[Result], playing: Playing, lines_of: Callable[[Result], list[str]]
) -> int:
    """Play a video, printing darknet's lines for each frame. Return the exit status.

    As in a batch, damage only fails the command when the rest is done.
    """
    total = 1 if sys.stdout.isatty() else video.length
    with catching_signals() as caught, progress.bar(total, "frame") as show:

        def tell(record: Result, pace: Pace) -> None:
            objects = [] if playing.benchmark else ["", "Objects:", "", *lines_of(record), ""]
            rates = f"FPS:{pace.latest_rate:.1f} \t AVG_FPS:{pace.frames / pace.seconds:.1f}"
            console.clear_screen()
            console.results([*objects, rates])
            show(record.place.frame_id)

        play(video, watcher, playing, tell, stop=lambda: bool(caught))
    if video.damage:
        console.fail(video.damage)
    return stopped_status(caught) if caught else 0
