import io
import os
import struct
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps

from pydn.errors import PydnError
from pydn.vision import decoders
from pydn.vision.boxes import Box
from pydn.vision.images import as_image, crop, is_image, read_header, read_image, write_image

pillow_heif.register_heif_opener()

QUARTERS = np.uint8([[[200, 30, 30], [30, 200, 30]], [[30, 30, 200], [220, 220, 40]]])
PICTURE = QUARTERS.repeat(32, axis=0).repeat(48, axis=1)

# The format, the pixel mode and Pillow's options.
ENCODINGS = [
    ("JPEG", "RGB", {}),
    ("JPEG", "RGB", {"progressive": True}),
    ("JPEG", "L", {}),
    ("JPEG", "CMYK", {}),
    ("PNG", "RGB", {"icc_profile": b"a profile that libpng dislikes"}),
    ("PNG", "RGBA", {}),
    ("PNG", "LA", {}),
    ("PNG", "P", {"transparency": 0}),
    ("WEBP", "RGB", {}),
    ("WEBP", "RGB", {"lossless": True}),
    ("WEBP", "RGB", {"xmp": b"<extended/>"}),
    ("BMP", "RGB", {}),
    ("TIFF", "CMYK", {}),
    ("TIFF", "P", {}),
    ("TIFF", "1", {"compression": "group4"}),
    ("TIFF", "RGB", {"compression": "tiff_lzw"}),
    ("TIFF", "RGB", {"compression": "jpeg"}),
    ("TIFF", "RGB", {"big_tiff": True}),
    ("GIF", "P", {}),
    ("PPM", "RGB", {}),
    ("JPEG2000", "RGB", {}),
    ("JPEG2000", "LA", {}),
    ("AVIF", "RGB", {}),
    ("HEIF", "RGB", {}),
]
each_encoding = pytest.mark.parametrize(("kind", "mode", "options"), ENCODINGS, ids=str)


def encode(kind, mode="RGB", **options):
    file = io.BytesIO()
    Image.fromarray(PICTURE).convert(mode).save(file, kind, **options)
    return file.getvalue()


def distance(a, b):
    assert a.shape == b.shape
    return np.abs(a.astype(int) - b).mean()


@pytest.fixture
def read(tmp_path):
    def read(data):
        (tmp_path / "photo.jpg").write_bytes(data)
        return read_image(tmp_path / "photo.jpg")

    return read


@each_encoding
@pytest.mark.filterwarnings("ignore:Palette images")
def test_reads_what_pillow_reads_in_silence(read, capfd, kind, mode, options):
    data = encode(kind, mode, **options)
    image = read(data)
    assert image.dtype == np.uint8
    assert distance(image, np.asarray(Image.open(io.BytesIO(data)).convert("RGB"))) < 2
    assert capfd.readouterr().err == ""


@each_encoding
def test_a_file_cut_short_is_one_error(read, capfd, kind, mode, options):
    data = encode(kind, mode, **options)
    with pytest.raises(PydnError, match=r"photo\.jpg: .* cut short"):
        read(data[: len(data) * 9 // 10])
    assert capfd.readouterr().err == ""


@each_encoding
def test_the_pixel_limit_is_checked_before_decoding(read, monkeypatch, kind, mode, options):
    monkeypatch.setattr(decoders, "MAX_PIXELS", 96 * 64 - 1)
    for decoder in ("cv2.imdecode", "cv2.imdecodeWithMetadata", "tifffile.TiffPage.asarray"):
        monkeypatch.setattr(decoder, None)
    data = encode(kind, mode, **options)
    monkeypatch.delattr("PIL.Image.Image.load")
    with pytest.raises(PydnError, match="96x64, over the limit of 6,143 pixels"):
        read(data)


@each_encoding
def test_a_header_cut_short_is_one_error(read, kind, mode, options):
    data = encode(kind, mode, **options)
    for length in range(1, 50, 3):
        with pytest.raises(PydnError, match=r"cut short|not an image"):
            read(data[:length])


def test_a_png_with_a_flipped_bit_is_one_error(read, capfd):
    data = bytearray(encode("PNG"))
    data[len(data) // 2] ^= 1
    with pytest.raises(PydnError, match="damaged"):
        read(data)
    assert capfd.readouterr().err == ""


def test_a_jpeg_thumbnail_is_not_taken_for_the_picture(read):
    thumbnail = io.BytesIO()
    Image.new("RGB", (8, 8)).save(thumbnail, "JPEG")
    segment = b"\xff\xe1" + struct.pack(">H", thumbnail.tell() + 2) + thumbnail.getvalue()
    data = b"\xff\xd8" + segment + encode("JPEG")[2:]
    assert read(data + b"a trailer").shape == read(data[:-2]).shape == (64, 96, 3)
    with pytest.raises(PydnError, match="cut short"):
        read(data[:-50])


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_sixteen_bits_are_scaled_to_eight(read, kind):
    file = io.BytesIO()
    Image.fromarray(np.array([[0, 100 * 257, 65535]], ">u2")).save(file, kind)
    assert read(file.getvalue()).tolist() == [[[0] * 3, [100] * 3, [255] * 3]]


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied(read, tmp_path, kind, orientation):
    stored = Image.fromarray(PICTURE)
    exif = stored.getexif()
    exif[0x0112] = orientation
    data, upright = encode(kind, exif=exif.tobytes()), np.asarray(ImageOps.exif_transpose(stored))
    opened = Image.open(io.BytesIO(data))
    for image in (read(data), as_image(opened), as_image(opened), as_image(ImageOps.exif_transpose(opened))):
        assert distance(image, upright) < 6
    assert read_header(tmp_path / "photo.jpg")[:2] == upright.shape[1::-1]


@pytest.mark.parametrize("order", "<>")
def test_a_jpeg_s_rotation_counts_in_either_order_of_bytes(read, order):
    exif = Image.Exif()
    exif.endian, exif[0x0112] = order, 8
    assert distance(read(encode("JPEG", exif=exif)), np.rot90(PICTURE)) < 3


def test_a_photo_imports_no_library_of_another_format(tmp_path):
    (tmp_path / "a.jpg").write_bytes(encode("JPEG"))
    script = "import sys, pydn; pydn.load('starter', device='numpy').detect(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.jpg"], text=True).split()
    assert "cv2" in modules
    assert not {"av", "imagecodecs", "matplotlib", "pillow_heif", "tifffile"} & set(modules)


def chunk(name, body, error=0):
    return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body) ^ error)


@pytest.mark.parametrize("place", [33, -12], ids=["before the pixels", "after them"])
@pytest.mark.parametrize(
    "metadata",
    [
        lambda: chunk(b"tEXt", b"a\0b", error=1),
        lambda: chunk(b"prVW", bytes(9_000_000)),
        lambda: chunk(b"zTXt", b"a\0\0" + zlib.compress(bytes(3_000_000))),
        lambda: chunk(b"pHYs", b"a"),
    ],
    ids=["wrong checksum", "large preview", "long text", "short chunk"],
)
def test_a_png_s_metadata_does_not_keep_it_from_being_read(read, metadata, place):
    data = encode("PNG")
    np.testing.assert_array_equal(read(data[:place] + metadata() + data[place:]), PICTURE)


def test_a_rotation_after_the_pixels_of_a_png_counts(read):
    exif = Image.Exif()
    exif[0x0112] = 6
    data = encode("PNG", exif=exif)
    start, end = data.index(b"eXIf") - 4, data.index(b"IDAT") - 4
    np.testing.assert_array_equal(
        read(data[:start] + data[end:-12] + data[start:end] + data[-12:]), np.rot90(PICTURE, -1)
    )


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_that_lacks_only_its_end_marker_is_whole(read, caplog, progressive):
    data = encode("JPEG", progressive=progressive)
    np.testing.assert_array_equal(read(data[:-2]), read(data))
    np.testing.assert_array_equal(read(data[:-1]), read(data))
    assert not caplog.records


def test_a_jpeg_with_a_flaw_is_read_but_not_in_silence(read, capfd):
    data = encode("JPEG")
    assert distance(read(data[:-2] + bytes(50) + data[-2:]), PICTURE) < 3
    assert "extraneous bytes" in capfd.readouterr().err


@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP"])
def test_an_animation_gets_a_notice(read, caplog, kind):
    image = read(encode(kind, save_all=True, append_images=[Image.new("RGB", (96, 64))]))
    assert distance(image, PICTURE) < 4
    assert "photo.jpg: only its first frame" in caplog.text


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_an_image_may_be_bytes_or_a_binary_file(tmp_path, kind):
    data = encode(kind)
    (tmp_path / "a").write_bytes(data)
    written, (pipe_out, pipe_in) = io.BytesIO(), os.pipe()
    written.write(data)
    with (tmp_path / "a").open("rb") as file, os.fdopen(pipe_out, "rb") as pipe:
        with os.fdopen(pipe_in, "wb") as feeding:
            feeding.write(encode("PNG"))
        for image in (data, bytearray(data), memoryview(data), written, file, file, pipe):
            np.testing.assert_array_equal(as_image(image), PICTURE)
    with pytest.raises(PydnError, match="closed file"):
        as_image(file)
    with (tmp_path / "a").open() as text, pytest.raises(PydnError, match='"rb"'):
        as_image(text)


def test_a_pillow_image_that_is_cut_short_is_an_error():
    with pytest.raises(PydnError, match="cut short"):
        as_image(Image.open(io.BytesIO(encode("JPEG")[:-50])))


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"", "empty"), (b"<!DOCTYPE html><html>", "web page"), (b"BMW\nAudi\n" * 9, "not an image.*JPEG, PNG")],
)
def test_other_files_are_named_for_what_they_are(read, data, cause):
    with pytest.raises(PydnError, match=cause):
        read(data)


def test_a_missing_file_is_an_error(tmp_path):
    with pytest.raises(PydnError, match="no such file"):
        read_image(tmp_path / "dog.jpg")


@pytest.mark.parametrize("name", ["狗/пёс.PNG", "a.jpg", "a.jfif", "a.webp", "a.bmp", "a.tiff", "a.ppm"])
def test_writes_by_suffix_and_reads_back(tmp_path, name):
    path = tmp_path / "new" / name
    write_image(path, PICTURE[:, ::-1])
    with Image.open(path) as written:
        assert written.format == Image.registered_extensions()[path.suffix.lower()]
        assert distance(np.asarray(written), PICTURE[:, ::-1]) < 3
    assert distance(as_image(str(path)), PICTURE[:, ::-1]) < 3


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows names that are not Unicode")
def test_a_name_that_is_not_unicode(tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9.png")
    write_image(path, PICTURE)
    np.testing.assert_array_equal(read_image(path), PICTURE)


@pytest.mark.parametrize("name", ["a.txt", "a", "a.pbm"])
def test_a_suffix_that_cannot_hold_the_picture_writes_nothing(tmp_path, name):
    with pytest.raises(PydnError, match=r"\.jpg or \.png"):
        write_image(tmp_path / name, PICTURE)
    assert not list(tmp_path.iterdir())


def test_threads_do_not_disturb_each_other(tmp_path):
    def round_trip(shade):
        write_image(tmp_path / f"{shade}.png", np.full_like(PICTURE, shade))
        return read_image(tmp_path / f"{shade}.png").mean()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(round_trip, range(40))) == list(range(40))


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "LA", "P", "CMYK", "1"])
def test_pillow_images_become_rgb(mode):
    image = Image.fromarray(PICTURE).convert(mode)
    np.testing.assert_array_equal(as_image(image), np.asarray(image.convert("RGB")))


def test_floats_become_float32_and_one_channel_becomes_three():
    image = as_image(np.array([[[0.25], [1.0]]]))
    assert image.dtype == np.float32
    assert image.tolist() == [[[0.25] * 3, [1] * 3]]


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (PICTURE.transpose(2, 0, 1), "channels last"),
        (PICTURE[None], r"not \(1, 64, 96, 3\)"),
        (PICTURE[:0], "empty"),
        (PICTURE.astype(float), "Divide it by 255"),
        (PICTURE / 127 - 1, "from 0 to 1"),
        (PICTURE * np.nan, "NaN"),
        (PICTURE.astype(np.int64), "not int64"),
        (None, "not NoneType"),
        (b"\xff\xd8\xff", "cut short"),
        ([[1, 2], [3]], "not list"),
    ],
)
def test_other_arrays_are_refused(image, message):
    with pytest.raises(PydnError, match=message):
        as_image(image)


def test_is_image_goes_by_the_last_suffix():
    names = ["a.JPG", "a.b.png", "a.jpg.txt", "jpg", "IMG_1.HEIC"]
    assert [is_image(Path(name)) for name in names] == [True, True, False, False, True]


def test_crop_is_clipped_to_the_image():
    np.testing.assert_array_equal(crop(PICTURE, Box(40, -5, 100, 45)), PICTURE[:40, 40:])
    assert crop(PICTURE, Box(96, 0, 10, 10)) is None
