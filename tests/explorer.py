"""Builds comparison pages, and uses them as a reader does."""

import base64
import json
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

from pnka import PnkaWarning
from pnka.compare.comparison import compare
from pnka.compare.scoring import Scoring
from pnka.measures.matrix import Matrix
from pnka.points.points import Points

MAP_MARGIN, MAP_TOOLBAR = 0.04, 31
PHONE = {"width": 390, "height": 700}


def compared(a, b, annotations=None, ids=None, baselines=(), names="AB", thumbnails=None, compared=None, **options):
    a, b, *seeds = map(Matrix.of, (a, b, *baselines), [*names, *"CDE"])
    points = (Points.named(ids) if ids else Points.numbered(len(a))).with_columns(annotations or {})
    with warnings.catch_warnings(action="ignore", category=PnkaWarning):
        return compare([a, b], replace(points, pictures=thumbnails), Scoring(**options), seeds, compared)


def saved(html, folders):
    path = folders.mktemp("page") / "report.html"
    path.write_text(html, encoding="utf-8")
    return path.as_uri()


class Reader:
    def __init__(self, page, address):
        self.page = page
        page.set_default_timeout(20_000)
        page.goto(address)
        self.wait()

    def wait(self):
        self.page.wait_for_selector("main:not([aria-busy])")

    def text(self, selector):
        return self.page.locator(selector).inner_text()

    def texts(self, selector):
        return self.page.locator(selector).all_text_contents()

    @property
    def listed(self):
        return self.texts("#points tbody td:first-child")

    @property
    def chosen(self):
        return self.page.locator("#point .title").text_content()

    @property
    def overflows(self):
        return self.page.evaluate("document.documentElement.scrollWidth > innerWidth")

    def top_of(self, selector):
        return self.page.locator(selector).first.evaluate("element => element.getBoundingClientRect().top")

    def is_in_view(self, selector):
        """Whether its top is on the screen, and not behind the bar of filters."""
        bar = self.page.locator("#filters").bounding_box()
        covered = bar["height"] if bar["y"] <= 0 else 0
        return covered - 1 <= self.top_of(selector) < self.page.viewport_size["height"] - 30

    def exported(self):
        with self.page.expect_download() as download:
            self.page.click("#export")
        return pd.read_csv(download.value.path(), dtype={"id": str}, keep_default_na=False)

    def drag(self, *corners):
        self.page.mouse.move(*corners[0])
        self.page.mouse.down()
        for corner in corners[1:]:
            self.page.mouse.move(*corner, steps=3)
        self.page.mouse.up()

    def box(self, selector):
        self.page.locator(selector).scroll_into_view_if_needed()
        return self.page.locator(selector).bounding_box()

    def on_map(self, side):
        """(N, 2): the pixel at which each point of a single comparison is drawn."""
        space = json.loads(self.page.text_content("#data"))["spaces"][side]
        x, y = (np.frombuffer(base64.b64decode(space[axis]["base64"]), "<u2") / 65_535 for axis in "xy")
        x, y = ((values + MAP_MARGIN) / (1 + 2 * MAP_MARGIN) for values in (x, 1 - y))
        box = self.box(f".map >> nth={side}")
        return np.column_stack([box["x"] + x * box["width"], box["y"] + y * (box["height"] - MAP_TOOLBAR)])

    def encircle(self, pixels, margin=8):
        (left, top), (right, bottom) = pixels.min(axis=0) - margin, pixels.max(axis=0) + margin
        self.drag((left, top), (right, top), (right, bottom), (left, bottom), (left, top))
