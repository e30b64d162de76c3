import colorsys

import numpy as np
import pytest

from pydn.training.colour import add_noise, blur, random_scale, shift_hsv, stacked


@pytest.fixture
def image():
    return np.random.default_rng(0).integers(0, 256, (8, 9, 3), np.uint8)


@pytest.mark.parametrize(("hue", "saturation", "exposure"), [(0.1, 1, 1), (-0.3, 1.5, 0.7), (0, 0.5, 1.4)])
def test_hsv_follows_its_definition(image, hue, saturation, exposure):
    def shifted(pixel):
        h, s, v = colorsys.rgb_to_hsv(*pixel / 255)
        return colorsys.hsv_to_rgb((h + hue) % 1, min(s * saturation, 1), min(v * exposure, 1))

    expected = 255 * np.apply_along_axis(shifted, 2, image)
    np.testing.assert_allclose(shift_hsv(image, hue, saturation, exposure), expected, atol=6)


@pytest.mark.parametrize("limit", [1.5, 1 / 1.5])
def test_a_random_scale_is_as_often_inverted_as_not(limit):
    rng = np.random.default_rng(0)
    scales = np.array([random_scale(limit, rng) for _ in range(2000)])
    assert (scales.min(), np.median(scales), scales.max()) == pytest.approx((1 / 1.5, 1, 1.5), abs=0.03)


def test_noise_has_its_deviation_on_every_channel_and_repeats():
    grey = np.full((100, 100, 3), 128, np.uint8)
    noisy = add_noise(grey, 10, np.random.default_rng(0))
    np.testing.assert_allclose(noisy.mean((0, 1)), 128, atol=0.5)
    np.testing.assert_allclose(noisy.std((0, 1)), 10, atol=0.5)
    np.testing.assert_array_equal(noisy, add_noise(grey, 10, np.random.default_rng(0)))


def test_blur_smooths_with_any_kernel_size(image):
    assert blur(image, 4).std() < image.std() / 2


def test_a_batch_is_in_colour_or_grey(image):
    np.testing.assert_array_equal(stacked([image] * 2, 3), [image] * 2)
    np.testing.assert_allclose(stacked([image], 1)[0, ..., 0], image @ [0.299, 0.587, 0.114], atol=0.6)
