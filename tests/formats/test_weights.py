import struct

import numpy as np
import pytest

from pydn.errors import PydnError
from pydn.formats.weights import Header, open_weights, write_weights


@pytest.mark.parametrize(
    ("header", "seen", "fork"),
    [
        (struct.pack("<3fi", 0.001, 0.9, 0.0005, 7), 7, None),
        (struct.pack("<4i", 0, 1, 0, 7), 7, None),
        (struct.pack("<3iQ", 0, 2, 0, 2**40), 2**40, "pjreddie"),
        (struct.pack("<3iQ", 0, 2, 5, 2**40), 2**40, "alexeyab"),
    ],
    ids=["none", "0.1", "0.2", "0.2.5"],
)
def test_each_version_is_read_and_written(tmp_path, header, seen, fork):
    data = header + struct.pack("<2f", 1.5, -2)
    (tmp_path / "in").write_bytes(data)
    file = open_weights(tmp_path / "in")
    assert (file.header.seen, file.header.fork, file.size_with(2)) == (seen, fork, len(data))
    assert file.read(2).tolist() == [1.5, -2]
    write_weights(tmp_path / "out", file.header, [np.array([1.5, -2])])
    assert (tmp_path / "out").read_bytes() == data


def test_a_count_too_large_for_an_old_header_is_capped():
    assert bytes(Header((0, 1, 0), 2**40))[12:] == b"\xff" * 4


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "0 bytes"),
        (struct.pack("<4i", 0, 2, 5, 0), "16 bytes"),
        (b"PK\x03\x04" + bytes(99), "PyTorch"),
        (b"<html><head>Google Drive", "web page"),
        (b"[net]\nbatch=64\nsubdivisions=8\n", "name the cfg first"),
    ],
    ids=["empty", "cut", "zip", "page", "cfg"],
)
def test_other_files_are_named(tmp_path, data, message):
    (tmp_path / "in").write_bytes(data)
    with pytest.raises(PydnError, match=message):
        open_weights(tmp_path / "in")
