"""Deep, many-banded, transparent and paged images, read from files as instruments and editors write them."""

import tracemalloc
from contextlib import closing

import numpy as np
import pytest
import tifffile
from PIL import Image

from pydn.errors import PydnError
from pydn.tasks.sources import expand
from pydn.training.cache import ImageCache
from pydn.video.capture import open_video
from pydn.vision import appearance
from pydn.vision.images import ImageReader, as_image, read_image
from pydn.vision.opencv import opencv

GREY = np.arange(256, dtype=np.uint8).reshape(16, 16).repeat(3, 0).repeat(4, 1)
GREY_RGB = np.dstack([GREY] * 3)
RGB = np.dstack([GREY, GREY[::-1], GREY[:, ::-1]])
INFRARED = np.random.default_rng(0).integers(0, 256, GREY.shape, np.uint8)


@pytest.fixture(autouse=True)
def _nothing_is_noticed_yet(monkeypatch):
    monkeypatch.setattr(appearance, "_noticed", set())


def save(path, samples, **options):
    if path.suffix == ".tif":
        tifffile.imwrite(path, samples, **options)
    else:
        opencv().imwrite(str(path), samples[..., ::-1] if samples.ndim == 3 else samples)
    return path


def levels(picture, low, high, dtype=np.uint16):
    return (low + picture * ((high - low) / 255)).astype(dtype)


def assert_close(image, expected):
    assert (image.shape, image.dtype) == (expected.shape, np.uint8)
    assert np.abs(image.astype(int) - expected).max() <= 1


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.pnm"])
@pytest.mark.parametrize(("low", "high"), [(7000, 8020), (0, 1023), (0, 4095), (0, 16383)])
def test_narrow_data_is_spread_for_detection_and_training(tmp_path, name, low, high):
    for picture, expected in ((GREY, GREY_RGB), (RGB, RGB)):
        path = save(tmp_path / name, samples := levels(picture, low, high))
        for image in (read_image(path), ImageCache().read(path), as_image(samples)):
            assert_close(image, expected)
        darknets = ImageCache(reader=ImageReader(darknet_pixels=True)).read(path)
        assert (darknets == np.atleast_3d(samples >> 8)).all()


def test_a_thermal_video_is_spread_as_its_stills_are(tmp_path):
    cv2, path, frame = opencv(), str(tmp_path / "a.mkv"), levels(GREY, 7000, 8020)
    settings = (cv2.VIDEOWRITER_PROP_DEPTH, cv2.CV_16U, cv2.VIDEOWRITER_PROP_IS_COLOR, 0)
    writer = cv2.VideoWriter(
        path, cv2.CAP_FFMPEG, cv2.VideoWriter_fourcc(*"FFV1"), 9, GREY.shape[::-1], settings
    )
    writer.write(frame)
    writer.release()
    for darknet_pixels, expected in ((False, GREY_RGB), (True, np.dstack([frame >> 8] * 3))):
        with closing(open_video(path, ImageReader(darknet_pixels))) as video:
            assert_close(next(video.frames(0, lambda: True)).image, expected)


def test_spreading_gets_one_notice(tmp_path, caplog):
    for name in ("a.png", "b.tif"):
        assert_close(as_image(Image.open(save(tmp_path / name, levels(GREY, 7000, 8020)))), GREY_RGB)
        read_image(tmp_path / name)
    (message,) = caplog.messages
    assert "from 7000 to 8020" in message


@pytest.mark.parametrize(
    ("samples", "expected"),
    [
        (levels(GREY, 10000, 50000), levels(GREY, 10000, 50000) >> 8),
        (GREY // 8 * np.uint16(257), GREY // 8),
        (np.float32(GREY // 2 / 255), GREY // 2),
        (np.full_like(GREY, 7000, np.uint16), np.full_like(GREY, 27)),
    ],
    ids=["full range", "dark bytes widened", "floats up to 1", "flat"],
)
def test_pictures_stay_as_they_are(tmp_path, caplog, samples, expected):
    np.testing.assert_array_equal(read_image(save(tmp_path / "a.tif", samples))[..., 0], expected)
    assert not caplog.records


@pytest.mark.parametrize(
    ("dtype", "low", "high"), [("f4", -20, 45.5), ("f8", 0, 1e-3), ("f2", 0, 255), ("i2", -1000, 3000)]
)
def test_any_type_of_number_is_read(tmp_path, dtype, low, high):
    assert_close(read_image(save(tmp_path / "a.tif", levels(GREY, low, high, dtype))), GREY_RGB)


@pytest.mark.parametrize(("dtype", "stuck"), [("u2", 0), ("u2", 65535), ("f4", np.nan), ("f4", -3.4e38)])
def test_a_stuck_pixel_does_not_flatten_the_rest(tmp_path, dtype, stuck):
    samples = levels(GREY, 7000, 8020, dtype)
    samples[0, 0] = stuck
    assert_close(read_image(save(tmp_path / "a.tif", samples))[1:], GREY_RGB[1:])


@pytest.mark.parametrize(
    ("dtype", "low", "high", "mark"),
    [
        ("f4", 100, 400, -9999),
        ("f4", 0, 1, -9999),
        ("f4", 15, 35, 0),
        ("f4", -5, 30, 9999),
        ("f4", 270, 300, 1e20),
        ("i2", 0, 10200, -9999),
        ("i2", -100, 2450, -32768),
        ("i2", 100, 2650, 32767),
        ("u2", 7000, 8020, 0),
        ("u2", 29000, 31040, 0),
        ("u2", 7000, 8020, 65535),
    ],
)
def test_a_border_of_no_data_changes_nothing_inside_it(tmp_path, dtype, low, high, mark):
    samples = np.pad(levels(GREY, low, high, dtype), 20, constant_values=mark)
    image = read_image(save(tmp_path / "a.tif", samples))
    assert_close(image[20:-20, 20:-20], GREY_RGB)
    assert (image[:20] == (0 if mark < low else 255)).all()


def test_an_evenly_hot_object_is_data(tmp_path):
    samples = levels(GREY, 7000, 7051)
    samples[-10:] = 8020
    image = read_image(save(tmp_path / "a.tif", samples))
    assert image[:-10].max() <= 13
    assert image[-10:].min() == 255


def test_a_large_transparent_image_needs_little_memory_besides_itself(tmp_path, monkeypatch):
    monkeypatch.setattr(appearance, "_STRIP_PIXELS", 10_000)
    drawing = np.zeros((1000, 1000, 4), np.uint8)
    drawing[400:600] = 90, 0, 0, 128
    Image.fromarray(drawing).save(tmp_path / "a.png")
    read_image(tmp_path / "a.png")  # which imports what it needs
    tracemalloc.start()
    image = read_image(tmp_path / "a.png")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert image[[0, 500], 0].tolist() == [[255, 255, 255], [172, 127, 127]]
    assert peak < 2 * drawing.nbytes


@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)])
@pytest.mark.parametrize(
    "options",
    [
        {"photometric": "rgb", "extrasamples": ["unassalpha"]},
        {"photometric": "rgb", "extrasamples": ["unspecified"], "compression": "lzw"},
        {"photometric": "rgb", "planarconfig": "separate"},
        {"photometric": "minisblack", "planarconfig": "contig"},
    ],
    ids=str,
)
def test_a_fourth_band_is_left_out(tmp_path, scale, options):
    bands = np.dstack([RGB, INFRARED]) * scale
    bands = bands.transpose(2, 0, 1) if options.get("planarconfig") == "separate" else bands
    np.testing.assert_array_equal(read_image(save(tmp_path / "a.tif", bands, **options)), RGB)


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        ("a.png", "RGBA"),
        ("a.png", "LA"),
        ("a.png", "P"),
        ("a.gif", "RGBA"),
        ("a.webp", "RGBA"),
        ("a.tif", "RGBA"),
    ],
)
@pytest.mark.parametrize(("ink", "paper"), [(0, 255), (255, 0)])
def test_ink_on_a_clear_ground_shows(tmp_path, name, mode, ink, paper):
    is_ink = GREY_RGB > 200
    drawing = np.dstack([np.where(is_ink, ink, 0), 255 * is_ink[..., 0]]).astype(np.uint8)
    Image.fromarray(drawing).convert(mode).save(path := tmp_path / name, lossless=True)
    for image in (path, Image.open(path), drawing):
        assert_close(as_image(image), np.where(is_ink, ink, paper))
    assert_close(ImageReader(darknet_pixels=True).as_image(drawing), drawing[..., :3])


def test_each_page_of_a_tiff_is_an_image(tmp_path, caplog):
    with tifffile.TiffWriter(path := tmp_path / "scan.tif") as tiff:
        tiff.write(RGB)
        tiff.write(RGB[::4, ::4], subfiletype=1)  # a preview
        tiff.write(GREY > 99)
        tiff.write(levels(GREY, 0, 65535))
    for source in (path, tmp_path):
        assert expand(str(source)) == [str(tmp_path / f"scan#{page}.tif") for page in (1, 2, 3)]
    assert_close(read_image(tmp_path / "scan#1.tif"), RGB)
    assert_close(read_image(tmp_path / "scan#2.tif"), 255 * (GREY_RGB <= 99))  # in a fax, 1 is black
    assert_close(read_image(tmp_path / "scan#3.tif"), GREY_RGB)
    assert "only its first page" not in caplog.text
    assert_close(read_image(path), RGB)
    assert "scan.tif: only its first page" in caplog.text
    with pytest.raises(PydnError, match="no page 4"):
        read_image(tmp_path / "scan#4.tif")


@pytest.mark.parametrize("mode", ["L", "P"])
def test_a_page_is_read_without_going_through_those_before_it(tmp_path, monkeypatch, mode):
    pages = [Image.new("L", (8, 8), shade).convert(mode) for shade in range(60)]
    pages[0].save(tmp_path / "a.tif", save_all=True, append_images=pages[1:])
    parsed, parse = [], tifffile.TiffPage.__init__
    monkeypatch.setattr(tifffile.TiffPage, "__init__", lambda *a, **k: parsed.append(1) or parse(*a, **k))
    assert [as_image(page).mean() for page in expand(str(tmp_path / "a.tif"))] == list(range(60))
    assert len(parsed) < 4 * 60


def test_a_tiff_that_is_written_again_has_its_new_pages(tmp_path):
    for count in (2, 3):
        save(tmp_path / "a.tif", np.full((count, 8, 8), count, np.uint8), photometric="minisblack")
        assert [as_image(page).mean() for page in expand(str(tmp_path / "a.tif"))] == [count] * count


def test_a_page_that_links_to_itself_is_the_last(tmp_path):
    path = save(tmp_path / "a.tif", GREY, byteorder="<")
    with tifffile.TiffFile(path) as tiff:
        first, link = tiff.pages.first.offset, tiff.pages.next_page_offset
    data = bytearray(path.read_bytes())
    data[link : link + 4] = first.to_bytes(4, "little")
    path.write_bytes(data)
    assert expand(str(path)) == [str(path)]
    assert_close(read_image(path), GREY_RGB)


def test_the_pages_that_a_cut_tiff_has_lost_are_an_error(tmp_path):
    path, page = tmp_path / "scan.tif", Image.fromarray(RGB)
    page.save(path, save_all=True, append_images=[page], compression="tiff_lzw")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    first, second = expand(str(path))
    assert_close(as_image(first), RGB)
    with pytest.raises(PydnError, match=r"scan#2\.tif: .* cut short"):
        as_image(second)
