"""How quickly `pydn label` opens a large folder, and shows the next image while a model trains."""

import shutil
import statistics
import time
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from benchmarks import tables
from benchmarks.bench import Bench, MissingError
from benchmarks.labelling import labelling
from pydn.models.bundled import shipped

PHOTOS = 10_000
SIZE = 4000, 3000
LABELLED = 10  # at the start, so that training begins at once. They are distinct, and the others link to them
PAUSES = (1, 0.3)  # seconds that the user spends on an image
_QUIET = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]

# From a key to the end of the first frame that is drawn with another image, or null after two seconds.
_STOPWATCH = """() => {
  const stage = document.querySelector("#stage"), before = stage.dataset.image;
  window.waited = new Promise((resolve) => addEventListener("keydown", ({ timeStamp }) => {
    const stop = () => requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - timeStamp)));
    setTimeout(() => resolve(null), 2000);
    new MutationObserver((_, observer) => {
      if (stage.dataset.image !== before) stop(observer.disconnect());
    }).observe(stage, { attributes: true });
  }, { once: true, capture: true }));
}"""


def page_speed(bench: Bench) -> None:
    """Open 10,000 photos of 12 megapixels in `pydn label`, and go from one to the next while it trains."""
    if not (chromium := shutil.which("chromium")):
        raise MissingError("chromium")
    from playwright.sync_api import sync_playwright

    folder, turns = bench.workspace / "photos", 3 if bench.quick else 25
    write_photos(folder, 100 if bench.quick else PHOTOS)
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=chromium, args=_QUIET).new_page()
        started = time.perf_counter()
        with labelling(folder, "-minutes", 10) as page:
            tab.goto(page.address)
            tab.wait_for_selector("#stage[data-image]")
            tables.heading("pydn label", "Median, ms", "Longest, ms", "Keys without effect")
            opening = 1000 * (time.perf_counter() - started)
            tables.row("From the command to the first image", f"{opening:.0f}", "", "")
            while not (folder / "pydn.json").exists():
                time.sleep(0.2)
            for pause in PAUSES:
                attempts = [_next_image(tab, pause) for _ in range(turns)]
                waits = [wait for wait in attempts if wait is not None]
                title = f"From Enter to the next image, after {pause} s on each"
                tables.row(
                    title, f"{statistics.median(waits):.0f}", f"{max(waits):.0f}", str(turns - len(waits))
                )
            if not page.get("status")["is_training"]:
                raise RuntimeError("the model was not training")


def write_photos(folder: Path, count: int) -> None:
    """Grain makes each file about as large, and as slow to decode, as a camera's."""
    folder.mkdir()
    (folder / "classes.txt").write_text("cat\n")
    cat = cv2.imread(str(shipped("data/cat.jpg")))
    grain = np.random.default_rng(0).integers(16, size=(*SIZE[::-1], 3), dtype=np.uint8)
    for number in range(count):
        path = folder / f"{number}.jpg"
        if number < LABELLED:
            cv2.imwrite(str(path), cv2.add(cv2.resize(np.roll(cat, 40 * number, 1), SIZE), grain))
            path.with_suffix(".txt").write_text("0 0.5 0.5 0.4 0.4\n")
        else:
            path.hardlink_to(folder / f"{number % LABELLED}.jpg")


def _next_image(tab: Any, pause: float) -> float | None:
    """Add a box, go on after a pause, and return the milliseconds until the next image is drawn.

    The page does not go on if drafts have only just appeared, since the user cannot have seen them.
    """
    tab.keyboard.press("b")
    tab.evaluate(_STOPWATCH)
    tab.wait_for_timeout(1000 * pause)
    tab.keyboard.press("Enter")
    return tab.evaluate("() => window.waited")
