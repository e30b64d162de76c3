import codecs
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pydn.errors import PydnError
from pydn.files.text import MAX_TEXT_BYTES, decode, read_lines, stream_paths

TEXT = "café au lait\n\n  second \n"


def read(folder, data):
    (folder / "file").write_bytes(data)
    return read_lines(folder / "file", "a list")


@pytest.mark.parametrize(
    "data",
    [
        *(TEXT.encode(name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-32")),
        codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"),
        *(
            TEXT.replace("\n", end).encode()
            for end in ("\r\n", "\r", "\r\r\n", "\t\n", "\u00a0\n", "\n\ufeff")
        ),
        TEXT.rstrip().encode(),
        TEXT.encode() + b"\x1a",
    ],
)
def test_every_way_of_saving_reads_the_same(tmp_path, caplog, data):
    assert read(tmp_path, data) == [(1, "café au lait"), (3, "second")]
    assert not caplog.text


def test_other_bytes_are_read_as_windows_1252_with_a_notice(tmp_path, caplog):
    assert read(tmp_path, b"tea\ncaf\xe9\n")[1] == (2, "café")
    assert "file:2: not UTF-8" in caplog.text


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"\0\0\0\0\2\0\0\0", "not text"),
        (b"a" * 5000 + b"\x01", "not text"),
        (codecs.BOM_UTF16_LE + b"a\0b", "not text"),
        ("café".encode("utf-16-le"), "save it as UTF-8"),
        (b"\n<!DOCTYPE html>", "web page"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (b"#" * (MAX_TEXT_BYTES + 1), "over 16 MiB"),
    ],
    ids=["weights", "control", "cut", "unmarked", "page", "pointer", "long"],
)
def test_what_is_not_text(tmp_path, data, message):
    with pytest.raises(PydnError, match=message):
        read(tmp_path, data)


@pytest.mark.parametrize(
    ("mark", "encoding"), [("", "utf-8"), ("", "utf-8-sig"), ("", "utf-16"), ("\ufeff", "utf-16-be")]
)
def test_a_stream_of_paths(mark, encoding):
    stream = io.BufferedReader(io.BytesIO(f"{mark}a b.jpg\r\nкот 上.jpg\r\n".encode(encoding)))
    assert list(stream_paths(stream)) == ["a b.jpg", "кот 上.jpg"]


def test_a_stream_of_paths_that_is_not_unicode():
    name = b"gr\xfcn.jpg"
    assert list(stream_paths(io.BufferedReader(io.BytesIO(name)))) == ["gr\udcfcn.jpg"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
@pytest.mark.parametrize(
    "text", ["grün", "ø", "pão maçã", "# 5° – “x” €", "1 .5 .5 .2 .4", "C:\\José\\données"]
)
def test_a_few_words_are_not_taken_for_another_script(tmp_path, text, encoding):
    assert read(tmp_path, text.encode(encoding)) == [(1, text)]


@pytest.mark.parametrize("encoding", ["gbk", "cp932", "cp1251"])
def test_a_comment_in_another_code_page_spoils_no_other_line(tmp_path, encoding):
    lines = read(tmp_path, "[net]\n# 猫、犬 собака\nwidth=8\n".encode(encoding, "ignore"))
    assert (lines[0], lines[2]) == ((1, "[net]"), (3, "width=8"))


@settings(derandomize=True, max_examples=300, database=None)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\ufeff")))
def test_unicode_is_never_taken_for_a_code_page(text):
    for encoding in ("utf-8", "utf-8-sig", "utf-32"):
        assert decode(text.encode(encoding)) == (text, True)


def test_a_name_in_another_code_page_is_spelt_alike_in_every_file(tmp_path):
    alone = read(tmp_path, "コップ".encode("cp932"))
    with_a_byte_that_1252_lacks = read(tmp_path, "コップ\n人".encode("cp932"))
    assert with_a_byte_that_1252_lacks[0] == alone[0]


def test_a_line_of_a_stream_is_given_before_the_next_arrives():
    stream = iter([b"a.jpg\n", b"b.jpg\n"])
    assert next(stream_paths(stream)) == "a.jpg"
    assert list(stream) == [b"b.jpg\n"]
