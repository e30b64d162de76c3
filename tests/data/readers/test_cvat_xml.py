import pytest

from tests.data.readers.sets import BOX, PHOTO, boxes, noticed, read, read_with_errors, splits

LABELS = "<label><name>dog</name></label><label><name>cat</name></label>"
CAT = '<box label="cat" xtl="10.00" ytl="10.00" xbr="50.00" ybr="30.00"/>'


def image(inside=CAT, name="a.jpg", more=""):
    return f'<image id="0" name="{name}" width="100" height="50" {more}>{inside}</image>'


def cvat(*parts, labels=LABELS):
    return f"<annotations><meta><task><labels>{labels}</labels></task></meta>{''.join(parts)}</annotations>"


@pytest.mark.parametrize(
    "shape",
    [
        CAT,
        '<box label="cat" xtl="20" ytl="0" xbr="40" ybr="40" rotation="90.0"><attribute name="a"/></box>',
        '<polygon label="cat" points="10.000,10.000;50,20;20,30"/>',
        '<ellipse label="cat" cx="30" cy="20" rx="10" ry="20" rotation="90"/>',
        '<mask label="cat" rle="0, 800" left="10" top="10" width="40" height="20"/>',
    ],
)
def test_ways_to_give_a_box(tmp_path, shape):
    dataset = read(tmp_path, {"images/a.jpg": PHOTO, "annotations.xml": cvat(image(shape))})
    assert dataset.form == "CVAT XML"
    assert dataset.names == ["dog", "cat"]
    assert boxes(dataset) == {"images/a.jpg": [("cat", *BOX)]}


def test_what_has_no_area_is_no_class(tmp_path):
    labels = f"{LABELS}<label><name>night</name><type>tag</type></label>"
    inside = f'{CAT}<tag label="night"/><polyline label="dog" points="1,1;5,5"/>'
    dataset = read(tmp_path, {"a.jpg": PHOTO, "annotations.xml": cvat(image(inside), labels=labels)})
    assert dataset.names == ["dog", "cat"]
    assert noticed(dataset, "a line") == 2


def test_subsets_give_the_sides_and_tell_namesakes_apart(tmp_path):
    xml = cvat(image(more='subset="Train"'), image("", more='subset="Validation"'))
    dataset = read(tmp_path, {"images/Train/a.jpg": PHOTO, "images/Validation/a.jpg": PHOTO, "a.xml": xml})
    assert list(splits(dataset).values()) == ["train", "valid"]
    assert list(boxes(dataset).values()) == [[("cat", *BOX)], []]


def test_the_tracks_of_a_video(tmp_path):
    box = '<box frame="{}" outside="{}" xtl="10" ytl="10" xbr="50" ybr="30"/>'
    track = f'<track id="0" label="cat">{box.format(11, 0)}{box.format(12, 1)}</track>'
    files = {f"images/frame_0000{frame}.PNG": PHOTO for frame in (11, 12)}
    dataset = read(tmp_path, files | {"annotations.xml": cvat(track)})
    assert boxes(dataset) == {"images/frame_000011.PNG": [("cat", *BOX)]}


def test_a_bad_box_costs_only_its_image(tmp_path):
    xml = cvat(image(), image('<box label="cat" xtl="1"/>', "b.jpg"))
    dataset = read_with_errors(tmp_path, {"a.jpg": PHOTO, "b.jpg": PHOTO, "annotations.xml": xml})
    (error,) = dataset.faults.errors
    assert 'annotations.xml: xbr is missing, in the labels of "b.jpg"' in str(error)
    assert list(boxes(dataset)) == ["a.jpg"]
