"""The one test of whether two files are the same image."""

from typing import NamedTuple


class Identity(NamedTuple):
    """What an image shows, wherever its file is."""

    digest: bytes  # of the file's bytes
    look: bytes  # a thumbnail, which hardly changes when the image is saved again or scaled
