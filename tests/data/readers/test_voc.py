import pytest

from pydn.errors import PydnError
from tests.data.readers.sets import BOX, PHOTO, bndbox, boxes, noticed, read, splits, voc, voc_object


def test_parts_and_difficult_objects(tmp_path):
    person = voc_object("person", before=f"<part><name>hand</name>{bndbox((1, 1, 5, 5))}</part>")
    hard = voc_object("cat", (0, 0, 50, 50), "<difficult>1</difficult>")
    export = read(tmp_path, {"a.jpg": PHOTO, "a.xml": voc(person, hard)})
    assert (export.names, boxes(export)) == (["cat", "person"], {"a.jpg": [("person", *BOX)]})
    assert export.samples[0].ignored.tolist() == [[0, 0.25, 0.5, 0.5, 1]]
    assert (noticed(export, "parts"), noticed(export, "difficult")) == (1, 1)


@pytest.mark.parametrize(
    "inside",
    [
        bndbox(("50.0", " 30 ", "10,0", "1e1")),
        bndbox((20, 0, 40, 40))
        + "<attributes><attribute><name>rotation</name><value>90</value></attribute></attributes>",
        "<robndbox><cx>30</cx><cy>20</cy><w>20</w><h>40</h><angle>1.5707963</angle></robndbox>",
        "<polygon><pt><x>10</x><y>10</y></pt><pt><x>50</x><y>30</y></pt></polygon>",
    ],
)
def test_ways_to_give_a_box(tmp_path, inside):
    export = read(tmp_path, {"a.jpg": PHOTO, "a.xml": voc(f"<object><name>cat</name>{inside}</object>")})
    assert boxes(export) == {"a.jpg": [("cat", *BOX)]}


def test_the_devkit(tmp_path):
    files = {f"Annotations/{name}.xml": voc() for name in "abc"}
    files |= {f"JPEGImages/{name}.jpg": PHOTO for name in "abc"} | {"SegmentationClass/a.png": PHOTO}
    lists = {"Main/trainval": "a\nb", "Main/val": "b", "Main/test": "c", "Main/cat_train": "c -1"}
    files |= {f"ImageSets/{name}.txt": text for name, text in (lists | {"Segmentation/train": "c"}).items()}
    export = read(tmp_path, {f"VOCdevkit/VOC2007/{name}": content for name, content in files.items()})
    assert (list(splits(export).values()), export.faults.notices) == (["train", "valid", "test"], [])
    assert {sample.image.parent.name for sample in export.samples} == {"JPEGImages"}


def test_one_object_with_several_boxes(tmp_path):
    export = read(tmp_path, {"a.jpg": PHOTO, "a.xml": voc(voc_object(before=bndbox((0, 0, 100, 50))))})
    assert boxes(export) == {"a.jpg": [("cat", 0.5, 0.5, 1, 1), ("cat", *BOX)]}


@pytest.mark.parametrize(
    ("encoding", "name"), [("GBK", "杯子"), ("Shift_JIS", "表"), ("windows-1251", "кот"), ("UTF-16", "猫")]
)
def test_a_declared_encoding_comes_right(tmp_path, encoding, name):
    xml = f'<?xml version="1.0" encoding="{encoding}"?>{voc(voc_object(name))}'
    export = read(tmp_path, {"a.jpg": PHOTO, "a.xml": xml.encode(encoding)})
    assert export.names == [name]
    assert not export.faults.notices


def test_votts_lists_for_each_class(tmp_path):
    files = {f"Annotations/{name}.xml": voc() for name in "ab"} | {f"JPEGImages/{n}.jpg": PHOTO for n in "ab"}
    files |= {"ImageSets/Main/cat_train.txt": "a.jpg 1", "ImageSets/Main/cat_val.txt": "b.jpg -1"}
    assert list(splits(read(tmp_path, files)).values()) == ["train", "valid"]


def test_a_stale_filename(tmp_path):
    files = {"a.xml": voc(filename="b.jpg"), "b.xml": voc(voc_object("dog"), filename="a.jpg")}
    files |= {"labels of c.xml": voc(filename="c.jpg"), "gone.xml": voc(voc_object("ant"), filename="a.jpg")}
    export = read(tmp_path, files | {"a.jpg": PHOTO, "b.jpg": PHOTO, "c.jpg": PHOTO})
    assert [own[0][0] for own in boxes(export).values()] == ["cat", "dog", "cat"]
    assert noticed(export, "other labels") == 1


@pytest.mark.parametrize(
    ("files", "names"),
    [
        ({"labelmap.txt": "# label:color_rgb:parts:actions\nbackground:0,0,0::\ndog:1,2,3::\ncat:::"}, "dc"),
        ({"label_map.pbtxt": "item {\n id: 1\n name: 'dog'\n}\nitem { id: 2 name: \"cat\" }"}, "dc"),
        ({"classes.txt": "ant\nbee"}, "cd"),
        ({"classes.txt": "dog\nant"}, "dac"),
    ],
)
def test_lists_of_classes(tmp_path, files, names):
    export = read(tmp_path, files | {"a.jpg": PHOTO, "a.xml": voc(voc_object("dog"), voc_object("cat"))})
    assert export.names == [{"a": "ant", "c": "cat", "d": "dog"}[letter] for letter in names]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('<!DOCTYPE a [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]>' + voc(voc_object("&b;")), "declares entities"),
        ('<!DOCTYPE a [<!ENTITY a SYSTEM "a.jpg">]>' + voc(voc_object("&a;")), "declares entities"),
        (voc()[:-20], "a.xml:1: this XML is damaged"),
        (voc(voc_object(corners=(1, 2, "wide", 4))), 'a.xml: <xmax> should be a number, not "wide"'),
        (voc(voc_object(corners=(1, 2, 3, ""))), "<ymax> is missing"),
        (voc(voc_object("")), "has no class"),
    ],
)
def test_errors(tmp_path, content, message):
    with pytest.raises(PydnError, match=message):
        read(tmp_path, {"a.jpg": PHOTO, "a.xml": content})
