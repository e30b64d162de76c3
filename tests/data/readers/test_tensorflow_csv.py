import pytest

from pydn.errors import PydnError
from tests.data.readers.sets import BOX, PHOTO, boxes, read, splits

HEADER = "filename,width,height,class,xmin,ymin,xmax,ymax\n"
LINE = "a.jpg,100,50,cat,10,10,50,30\n"


@pytest.mark.parametrize(
    "table",
    [
        f"\ufeffMy boxes\n\n{HEADER}{LINE},,,,,,,\n{HEADER}{LINE}",
        (HEADER + LINE).replace(",", ";").replace(";10;", ";10,0;"),
        (HEADER + LINE).replace(",", "\t").encode("utf-16"),
        '"image","xmin","ymin","xmax","ymax","label"\n"a.jpg",10,10,50,30,"cat"',
        ",Label,X Min,X Max,Y Min,Y Max,image_id\n0, cat, 10, 50, 10, 30, a",
        f"{HEADER}a.jpg,40,20,cat,10,10,50,30",  # the box's size
        f"{HEADER}a.jpg,100,50,cat,0.1,0.2,0.5,0.6",
    ],
)
def test_tables_as_people_save_them(tmp_path, table):
    assert boxes(read(tmp_path, {"a.jpg": PHOTO, "boxes.csv": table})) == {"a.jpg": [("cat", *BOX)]}


def test_a_column_of_splits_and_an_image_without_objects(tmp_path):
    table = f"split,{HEADER}TRAIN,{LINE}val,b.jpg,100,50,,,,,"
    export = read(tmp_path, {"a.jpg": PHOTO, "b.jpg": PHOTO, "boxes.csv": table})
    assert (splits(export), boxes(export)["b.jpg"]) == ({"a.jpg": "train", "b.jpg": "valid"}, [])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("filename,xmin,ymin,xmax,ymax", "csv:1: there is no column class"),
        (f"{HEADER}{LINE}a.jpg,100,50,cat, big,1,2,3,4", "csv:3: this row has 9 cells"),
        (f"{HEADER}a.jpg,100,50,cat,1,2", "csv:2: xmax is missing"),
        (f'{HEADER}a.jpg,100,50,cat,1,2,"1,234",4', "thousands or decimals"),
        (f"{HEADER},100,50,cat,1,2,3,4", "names no image"),
    ],
)
def test_errors(tmp_path, table, message):
    with pytest.raises(PydnError, match=message):
        read(tmp_path, {"a.jpg": PHOTO, "boxes.csv": table})
