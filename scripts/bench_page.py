"""Measure the comparison page: how long it takes to save, to load and to answer, and its size. Needs Chromium."""

import argparse
import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import Page, sync_playwright
from sklearn.datasets import load_sample_images

from pnka.compare.comparison import compare
from pnka.compare.scoring import Scoring
from pnka.measures.matrix import Matrix
from pnka.points import thumbnails
from pnka.points.points import Points

REGION = "_".join(f"{0.5 + 0.3 * wave(turn):.3f}" for turn in np.arange(40) * np.pi / 20 for wave in (np.cos, np.sin))
CLICK = "document.querySelector('{}').click()"
SET = "{{ const input = document.querySelector('{}'); input.value = '{}'; input.dispatchEvent(new Event('{}')); }}"
QUESTIONS = {
    "search": SET.format("#search", "7", "input"),
    "clear": CLICK.format("#clear"),
    "sort by score": CLICK.format("#points th:nth-child(2) button"),
    "sort by an axis": CLICK.format(".axis button + button"),
    "sort by id": CLICK.format("#points th button"),
    "choose a point": CLICK.format("#points tbody tr:last-child"),
    "color by group": SET.format("#color", "label", "change"),
    "color by an axis": CLICK.format(".axis button"),
    "select a range": SET.format("#to", "0.95", "change"),
    "select a group": CLICK.format("#groups input"),
    "select a region": f"history.pushState(null, '', '#region=0_{REGION}'); dispatchEvent(new Event('popstate'))",
}
PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def photos(count: int, folder: Path) -> list[Path]:
    """Crops of scikit-learn's two photographs, as JPEG files of 224 x 224."""
    random, sources, paths = np.random.default_rng(0), load_sample_images().images, []
    for number, (top, left) in enumerate(random.integers(200, size=(count, 2))):
        paths.append(folder / f"{number}.jpg")
        Image.fromarray(sources[number % 2][top : top + 224, 2 * left : 2 * left + 224]).save(paths[-1])
    return paths


def save(count: int, width: int, folder: Path, pictures: thumbnails.Thumbnails | None) -> float:
    """The seconds that saving takes, for two related sets of features in ten classes."""
    random = np.random.default_rng(0)
    labels = random.integers(10, size=count)
    a = random.standard_normal((10, width), np.float32)[labels] + random.standard_normal((count, width), np.float32)
    b = a + 0.5 * random.standard_normal(a.shape, np.float32)
    points = replace(Points.numbered(count).with_columns({"label": labels}), pictures=pictures)
    result = compare([Matrix.of(a, "A"), Matrix.of(b, "B")], points, Scoring())
    started = time.perf_counter()
    result.save(folder)
    return time.perf_counter() - started


def load(tab: Page, path: Path) -> float:
    """Seconds until every chart is drawn."""
    tab.goto(path.as_uri(), wait_until="commit")
    tab.wait_for_selector("main:not([aria-busy])", state="attached")
    return tab.evaluate(f"{PAINTED}.then(() => performance.now())") / 1000


def answer(tab: Page, script: str) -> float:
    """Seconds until the frame after an action is painted."""
    tab.wait_for_timeout(300)
    timed = f"const start = performance.now(); {script}; await {PAINTED}; return performance.now() - start"
    return tab.evaluate(f"async () => {{ {timed} }}") / 1000


def main() -> None:
    cases = {"plain": (10_000, 512), "photos": (10_000, 512), "full": (50_000, 64), "large": (150_000, 64)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=cases, default=list(cases))
    wanted = parser.parse_args().only
    print("Targets: 10,000 x 512 saves in 10 s; 10,000 photos take 25 MB; 150,000 load in 2 s and answer in 0.3 s.\n")
    print("| Points | Save | Size | Load | Median answer | Slowest answer |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        for name in wanted:
            (count, width), path = cases[name], Path(scratch) / name / "report.html"
            pictures = thumbnails.from_files(photos(count, Path(scratch))) if name == "photos" else None
            saving = save(count, width, path.parent, pictures)
            tab = browser.new_page(viewport={"width": 1280, "height": 900}, offline=True)
            loading = load(tab, path)
            answers = {question: answer(tab, script) for question, script in QUESTIONS.items()}
            tab.close()
            slowest = max(answers, key=answers.__getitem__)
            print(
                f"| {count:,} x {width}{', photos' if pictures else ''} | {saving:.1f} s "
                f"| {path.stat().st_size / 1e6:.1f} MB | {loading:.2f} s | {np.median(list(answers.values())):.2f} s "
                f"| {answers[slowest]:.2f} s ({slowest}) |",
                flush=True,
            )


if __name__ == "__main__":
    main()
