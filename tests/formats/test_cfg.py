"""The syntax of cfg and .data files, and the kinds of value in them."""

from pathlib import Path

import pytest

from pydn.data.data_file import read_data
from pydn.errors import PydnError
from pydn.formats.cfg import Option, Section, read_cfg
from pydn.formats.dialect import ALEXEYAB
from pydn.formats.keys import Keyed, choice, flag, integer, integers, real, reals


def write(folder, text):
    (folder / "file").write_text(text)
    return folder / "file"


def test_sections_and_options(tmp_path):
    text = "# about\n[ Net ] # first\n Width = 4 # wide\n; size=1\n\n[conv]\ntree=a b=c\n[conv]\n"
    sections = [(s.name, s.line, s.options) for s in read_cfg(write(tmp_path, text))]
    assert sections == [("net", 2, {"width": ("4", 3)}), ("conv", 6, {"tree": ("a b=c", 7)}), ("conv", 8, {})]


def test_the_first_value_counts(tmp_path, caplog):
    (net,) = read_cfg(write(tmp_path, "[net]\nbatch=\nbatch=1\nbatch=1\nbatch=64\n"))
    assert net.options == {"batch": ("1", 3)}
    skipped, repeated = caplog.messages
    assert "file:2: batch has no value" in skipped
    assert "file:5: batch is set again" in repeated


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing\n", "no sections"),
        ("classes=2\n", r":1: a cfg file starts with \[net\]"),
        ("[net]\n[conv\n", ":2: .* not a section heading"),
        ("[net]\nbatch 1\n", ':2: expected key=value, but found "batch 1"'),
        ("[net]\n=1\n", ":2: expected key=value"),
    ],
)
def test_bad_syntax(tmp_path, text, message):
    with pytest.raises(PydnError, match=message):
        read_cfg(write(tmp_path, text))


class Example(Keyed):
    count: int = integer(1, "", least=1, most=5000)
    share: float = real(lambda dialect: dialect.dropout, "")
    on: bool = flag(False, "")
    from_: tuple[int, ...] = integers((), "")
    sizes: tuple[float, ...] = reals((), "", least=0)
    kind: str = choice("plain", ["plain", "fancy"], "")


def example(**options):
    written = {key: Option(value, 2) for key, value in options.items()}
    return Example(Section("example", Path("file"), 1, written), ALEXEYAB)


def test_values():
    read = example(count="1e3", share="-.5", on="2", sizes="1, 2.,3E1,", kind="Fancy", **{"from": "-1,+4"})
    assert (read.count, read.share, read.on, read.kind) == (1000, -0.5, True, "fancy")
    assert (read.from_, read.sizes) == ((-1, 4), (1, 2, 30))
    assert (example().count, example().share) == (1, 0.2)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("count", "1.9", 'count must be a whole number, not "1.9"'),
        ("count", "0", "count must be at least 1"),
        ("count", "1,000", "nothing between thousands"),
        ("count", "9" * 100_000 + "x", r'not "9{57}\.\.\."'),
        ("count", '"64"', "Leave out the quotes"),
        ("share", "0,5", "a point for decimals"),
        ("share", "nan", "must be a number"),
        ("share", "3.45e38", "at most"),
        ("on", "true", "0 or 1"),
        ("kind", "fancey", "one of plain, fancy.*Did you mean fancy"),
        ("sizes", "1,-2,3", r'each item of sizes must be at least 0, not "-2"\.$'),
        ("sizes", "1,2 3,4", 'not "2 3". Put a comma'),
        ("from", "1,,2", 'not ""'),
    ],
    ids=lambda text: text[:20],
)
def test_bad_values(key, value, message):
    with pytest.raises(PydnError, match=f"^file:2: .*{message}"):
        example(**{key: value})


def test_a_data_file(tmp_path, caplog):
    text = "Classes= 2 # cat, dog\n#names=old\ntrain = my data/#1;a.txt\ncolour=red\n"
    data = read_data(write(tmp_path, text))
    assert (data.classes, data.names, data.train) == (2, None, "my data/#1;a.txt")
    assert "file:4: colour is ignored" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"), [("[net]\n", "looks like a cfg"), ("classes=two\n", ":1: classes must")]
)
def test_a_bad_data_file(tmp_path, text, message):
    with pytest.raises(PydnError, match=message):
        read_data(write(tmp_path, text))
