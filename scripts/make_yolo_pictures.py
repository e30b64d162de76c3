"""Draw the pictures of docs/yolo.md, from the values that the page's own code computes."""

import doctest
import os
from pathlib import Path

import cv2
import numpy as np

from pydn.backends.activations import logistic

ROOT = Path(__file__).parents[1]
WIDTH, HEIGHT = 288, 216  # of one panel
WHITE, YELLOW, GREEN, RED = (255, 255, 255), (255, 220, 0), (0, 255, 90), (255, 40, 40)


def run_page() -> dict:
    """Run the page's examples, and return their variables."""
    variables: dict = {}
    for example in doctest.DocTestParser().get_examples((ROOT / "docs/yolo.md").read_text("utf-8")):
        exec(example.source, variables)
    return variables


def enlarged(cells: np.ndarray) -> np.ndarray:
    return cv2.resize(cells.astype(np.float32), (WIDTH, HEIGHT), interpolation=cv2.INTER_NEAREST_EXACT)


def tinted(panel: np.ndarray, cells: np.ndarray, colour: tuple[int, int, int]) -> np.ndarray:
    """Colour each cell of a grid by its value, from 0 to 1."""
    return panel + enlarged(cells.clip(0, 1))[..., None] * (colour - panel)


def ruled(panel: np.ndarray, rows: int, columns: int) -> np.ndarray:
    panel = panel.copy()
    panel[:: HEIGHT // rows] *= 0.5
    panel[:, :: WIDTH // columns] *= 0.5
    return panel


def boxed(
    panel: np.ndarray, boxes: np.ndarray, colour: tuple[int, int, int], thickness: int = 1
) -> np.ndarray:
    panel = panel.copy()
    for x, y, width, height in boxes * (WIDTH, HEIGHT, WIDTH, HEIGHT):
        rectangle = [round(value) for value in (x - width / 2, y - height / 2, width, height)]
        cv2.rectangle(panel, rectangle, colour, thickness)
    return panel


def feature_panel(output: np.ndarray) -> np.ndarray:
    """The two channels of a layer that vary most, one above the other."""
    channels = output[0].std((0, 1)).argsort()[-2:]
    maps = [output[0, ..., channel].clip(0) for channel in channels]
    upper, lower = (enlarged(255 * np.sqrt(one / one.max())) for one in maps)
    greys = np.vstack([upper, np.full((4, WIDTH), 255, np.float32), lower])
    return cv2.resize(np.dstack([greys] * 3), None, fx=0.75, fy=0.75, interpolation=cv2.INTER_AREA)


def save(name: str, panels: dict[str, np.ndarray]) -> None:
    """Write panels side by side, each above its caption."""
    framed = []
    for caption, panel in panels.items():
        frame = np.pad(panel, [(0, 24), (2, 2), (0, 0)], constant_values=255).astype(np.uint8)
        cv2.putText(
            frame, caption, (4, len(panel) + 17), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (0, 0, 0), 1, cv2.LINE_AA
        )
        framed.append(frame)
    cv2.imwrite(f"docs/yolo-{name}.jpg", np.hstack(framed)[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 82])


def main() -> None:
    os.chdir(ROOT)
    page = run_page()
    photo = 255 * cv2.resize(page["x"][0], (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)
    dim = 0.6 * photo
    coarse = page["heads"][0]
    label = page["label"][:, 1:]

    save("features", {f"Layer {layer}": feature_panel(page["outputs"][layer]) for layer in (1, 16, 24, 40)})

    grids = {}
    for tensor in page["inputs"].values():
        objectness = logistic(np, tensor[0, ..., 4])
        rows, columns = objectness.shape
        grids[f"{columns}x{rows} cells"] = ruled(tinted(dim, 2 * objectness, YELLOW), rows, columns)
    save("grids", grids)

    every_box = coarse.decode(page["run"], page["inputs"][coarse][0], thresh=0).boxes
    save(
        "boxes",
        {
            "All boxes of the 12x9 grid": boxed(dim, every_box, YELLOW),
            "Objectness above 0.25": boxed(dim, page["boxes"], YELLOW),
            "After NMS": boxed(photo, page["boxes"][page["rows"]], YELLOW, 2),
        },
    )

    quality = np.zeros((9, 12))
    quality.flat[page["lessons"][coarse].slot] = page["lessons"][coarse].quality
    push = -page["losses"][coarse].gradient[0, ..., 4]
    push /= abs(push).max()
    after = np.array([page["best"].box.as_fractions(512, 512)])
    save(
        "update",
        {
            "The label, and its cells' quality": boxed(
                ruled(tinted(dim, quality, WHITE), 9, 12), label, WHITE, 2
            ),
            "The push on the objectness": ruled(tinted(tinted(dim, push, GREEN), -push, RED), 9, 12),
            "After one update": boxed(boxed(photo, label, WHITE), after, YELLOW, 2),
        },
    )


if __name__ == "__main__":
    main()
