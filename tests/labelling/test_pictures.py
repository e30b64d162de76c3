"""What is shown of a photo, and of a video."""

import io
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from pydn.errors import PydnError
from pydn.labelling.opening import project_folder
from pydn.labelling.pictures import picture
from pydn.vision.images import as_image, read_image
from pydn.vision.opencv import opencv
from tests.labelling.sets import opened, write_set
from tests.projects.world import pixels

cv2 = opencv()
LARGE = cv2.resize(pixels(0), (640, 480))


def turned_jpeg(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return lambda path: Image.fromarray(LARGE).save(path, "JPEG", exif=exif)


WRITERS = {
    **{f"turn {orientation}.jpg": turned_jpeg(orientation) for orientation in (1, 3, 5, 6, 8)},
    "cmyk.jpg": lambda path: Image.fromarray(LARGE).convert("CMYK").save(path),
    "deep.png": lambda path: cv2.imwrite(str(path), LARGE[..., 0].astype(np.uint16) * 16),
    "phone.heic": lambda path: pillow_heif.from_pillow(Image.fromarray(LARGE)).save(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_picture_is_what_training_sees(name):
    WRITERS[name](path := Path(name))
    shown, trained = as_image(picture(path, 160)), read_image(path)
    expected = cv2.resize(trained, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    assert shown.shape == expected.shape
    assert np.abs(shown.astype(int) - expected).mean() < 4


def test_a_crop_has_all_the_pixels_that_it_can_show():
    Image.fromarray(LARGE).save(path := Path("photo.jpg"))
    crop = as_image(picture(path, 160, (0.875, 0.25, 0.25, 0.25)))
    assert np.abs(crop.astype(int) - LARGE[60:180, 480:]).mean() < 4


def test_a_photo_that_is_cut_short_is_an_error():
    Image.fromarray(LARGE).save(whole := io.BytesIO(), "JPEG")
    (path := Path("photo.jpg")).write_bytes(whole.getvalue()[:3000])
    with pytest.raises(PydnError, match="cut short"):
        picture(path, 160)


def write_video(path, frames):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"MJPG"), 4, (320, 240))
    rng = np.random.default_rng(0)
    for frame in frames:
        for _ in range(4):
            writer.write(cv2.add(frame, rng.integers(8, size=frame.shape, dtype=np.uint8)))
    writer.release()


def test_a_video_gives_its_distinct_frames_once():
    scene, other = (cv2.resize(pixels(number), (320, 240)) for number in (0, 1))
    with_small_object = cv2.rectangle(scene.copy(), (104, 92), (116, 104), (255, 255, 255), -1)
    write_video("my clip.avi", [scene, scene, with_small_object, other, scene])
    folder = project_folder([Path("my clip.avi")], None)
    photos = opened("my clip.avi", out=folder).photos
    assert folder == Path("my clip-project")
    assert [photo.path.stem.partition("_")[2] for photo in photos] == [f"frame_{n:06}" for n in (1, 9, 13)]

    photos[0].path.unlink()
    assert len(opened("my clip.avi", out=folder).photos) == 2
    assert len(opened(folder).photos) == 2


@pytest.mark.parametrize("out", ["set", "set/project", "project"])
def test_a_folder_gives_its_videos_too_and_names_a_bad_one(caplog, out):
    write_set(count=1)
    write_video("set/clip.avi", [cv2.resize(pixels(5), (320, 240))])
    Path("set/broken.mp4").write_text("no video")
    assert len(opened(out=out).photos) == 2
    assert "broken.mp4" in caplog.text
