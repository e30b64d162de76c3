import pytest

from pydn.errors import PydnError
from tests.data.readers.sets import BOX, PHOTO, boxes, photo, read, read_with_errors, splits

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
        f"{HEADER}a.jpg,100,50,cat,10.000,10.000,50.000,30.000",
        f'note,{HEADER}"two\nlines",{LINE}',
        "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name,image_width,image_height\n"
        "cat,10,10,40,20,a.jpg,100,50",
        "cat,10,10,40,20,a.jpg,100,50",  # makesense.ai's older form
        f"{HEADER}a.jpg,100,50,cat,１０．０,10,50,30",
        "img,x1,y1,x2,y2,category\na.jpg,10,10,50,30,cat",
        "id,x0,y0,x1,y1,name\na,10,10,50,30,cat",
        "Filename;Width;Height;Roi.X1;Roi.Y1;Roi.X2;Roi.Y2;Label\na.jpg;100;50;10;10;50;30;cat",
        "image,x,y,w,h,width,height,class\na.jpg,10,10,40,20,100,50,cat",
        "image,class,x_center,y_center,width,height\na.jpg,cat,0.3,0.4,0.4,0.4",
        "image,class,x1,y1,x2,y2,x3,y3,x4,y4\na.jpg,cat,10,20,30,10,50,20,30,30",
        'image,class,xyxy\na.jpg,cat,"(10, 10, 50, 30)"',
    ],
)
def test_tables_as_people_save_them(tmp_path, table):
    assert boxes(read(tmp_path, {"a.jpg": PHOTO, "boxes.csv": table})) == {"a.jpg": [("cat", *BOX)]}


@pytest.mark.parametrize(
    "table",
    [
        "image_id,xmin,ymin,xmax,ymax\na.jpg,10.0,10.0,50.0,30.0",
        'image_id,width,height,bbox,source\na,100,50,"[10.0, 10.0, 40.0, 20.0]",usask_1',
        "patientId,x,y,width,height,Target\na,10,10,40,20,1",
    ],
)
def test_a_table_without_classes_has_one(tmp_path, table):
    files = {"a.jpg": PHOTO, "train.csv": table, "sample_submission.csv": "image,bbox\na.jpg,0 0 1 1 0.5"}
    assert boxes(read(tmp_path, files)) == {"a.jpg": [("object", *BOX)]}


def test_thousands_beside_decimal_commas(tmp_path):
    table = "filename;width;height;class;xmin;ymin;xmax;ymax\na.jpg;2.400;50;cat;240,0;10;1.200;30"
    assert boxes(read(tmp_path, {"a.jpg": photo((2400, 50)), "a.csv": table})) == {"a.jpg": [("cat", *BOX)]}


def test_open_images(tmp_path):
    table = "ImageID,Source,LabelName,Confidence,XMin,XMax,YMin,YMax,IsGroupOf\n"
    table += "a,xclick,/m/01,1,0.1,0.5,0.2,0.6,0\na,xclick,/m/01,1,0,1,0,1,1"
    dataset = read(tmp_path, {"a.jpg": PHOTO, "bbox.csv": table, "class-descriptions.csv": "/m/01,Cat"})
    assert boxes(dataset) == {"a.jpg": [("Cat", *BOX)]}
    assert dataset.samples[0].ignored.tolist() == [[0, 0.5, 0.5, 1, 1]]
    assert dataset.has_crowds


def test_a_bad_row_costs_only_its_image(tmp_path):
    table = f"{HEADER}{LINE}b{LINE[1:]}b.jpg,100,50,cat,wide,1,2,3"
    dataset = read_with_errors(tmp_path, {"a.jpg": PHOTO, "b.jpg": PHOTO, "boxes.csv": table})
    assert [error.line for error in dataset.faults.errors] == [4]
    assert list(boxes(dataset)) == ["a.jpg"]


def test_a_column_of_splits_and_an_image_without_objects(tmp_path):
    table = f"split,{HEADER}TRAIN,{LINE}val,b.jpg,100,50,,,,,"
    export = read(tmp_path, {"a.jpg": PHOTO, "b.jpg": PHOTO, "boxes.csv": table})
    assert (splits(export), boxes(export)["b.jpg"]) == ({"a.jpg": "train", "b.jpg": "valid"}, [])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("class,xmin,ymin,xmax,ymax", "csv:1: there is no column of images"),
        ("file,xmin,ymin,xmax,ymax,Tier\na.jpg,1,1,9,9,cat\na.jpg,2,2,9,9,dog", 'unless it is "Tier"'),
        ("file,x,y,w,h\na.jpg,0.3,0.4,0.4,0.4", "x_center"),
        ("file,x,y,w,h\na.jpg,80,20,40,20", "x_center"),
        ("file,bbox\na.jpg,60 10 90 30", "xyxy"),
        ("file;xmin;ymin;xmax;ymax\na.jpg;10;10;1.200;30", "csv:2: the point in xmax"),
        (f"{HEADER}{LINE}a.jpg,100,50,cat, big,1,2,3,4", "csv:3: this row has 9 cells"),
        (f"{HEADER}a.jpg,100,50,cat,1,2", "csv:2: xmax is missing"),
        (f'{HEADER}a.jpg,100,50,cat,1,2,"1,234",4', "thousands or decimals"),
        (f"{HEADER},100,50,cat,1,2,3,4", "names no image"),
    ],
)
def test_errors(tmp_path, table, message):
    with pytest.raises(PydnError, match=message):
        read(tmp_path, {"a.jpg": PHOTO, "boxes.csv": table})
