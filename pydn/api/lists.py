"""Running a network on one image, or on each of a list."""

from collections.abc import Callable
from contextlib import closing
from typing import Any, TypeVar

from pydn.ahead import ahead
from pydn.backends.fork_safety import delaying_forks
from pydn.errors import PydnError
from pydn.vision.images import Image, ImageLike, ImageReader

Images = list[Any] | tuple[ImageLike, ...]
"""Several images. A type checker would take no `list[str]` for a `list[ImageLike]`."""

Fitted = TypeVar("Fitted")
Result = TypeVar("Result")


def one_or_each(
    images: ImageLike | Images,
    reader: ImageReader,
    fit: Callable[[Image], Fitted],
    run: Callable[[Image, Fitted], Result],
) -> Result | list[Result]:
    """Give an image's result, or a list of results for a list. Its next images are read during each run."""

    def prepare(source: ImageLike) -> tuple[Image, Fitted]:
        image = reader.as_image(source)
        return image, fit(image)

    if not isinstance(images, list | tuple):
        with delaying_forks():
            return run(*prepare(images))
    # In one image that is written as nested lists, each row of pixels would pass for a grey image.
    if any(isinstance(image, list | tuple) for image in images):
        raise PydnError("a list of images cannot hold lists", fix="Make one image an array, with `np.array`.")

    results: list[Result] = []
    with closing(ahead(prepare, images)) as futures:
        for _, future in futures:
            try:
                prepared = future.result()
            except PydnError as error:
                error.path = error.path or f"image[{len(results)}]"
                raise
            with delaying_forks():
                results.append(run(*prepared))
    return results
