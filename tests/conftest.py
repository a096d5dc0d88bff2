import shutil

import pytest
import threadpoolctl
import torch
from mirror import serving

from pnka.measures import memory


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs CUDA")


@pytest.fixture(autouse=True, scope="session")
def one_thread():
    """Threads change the bits of a sum, and tests run side by side."""
    torch.set_num_threads(1)
    threadpoolctl.threadpool_limits(1)


@pytest.fixture
def small_blocks(monkeypatch):
    """Makes small inputs span several blocks."""
    monkeypatch.setattr(memory, "CPU_BLOCK_BYTES", 1 << 13)


@pytest.fixture
def fast_products():
    """Allows TF32 and bfloat16 products, as a caller may have."""
    torch.set_float32_matmul_precision("medium")
    yield
    torch.set_float32_matmul_precision("highest")
    torch.backends.cuda.matmul.fp32_precision = torch.backends.mkldnn.matmul.fp32_precision = "none"  # inherit again


@pytest.fixture
def server(monkeypatch):
    """A loopback host for downloads, which are tried again without a pause."""
    from pnka.datasets import downloads

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(downloads, "PAUSES", [0] * len(downloads.PAUSES))
    with serving() as mirror:
        yield mirror


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert chromium, "these tests need Chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    """A Chromium tab. The test fails if the page logs an error or asks for anything outside itself."""
    tab, problems = browser.new_page(viewport={"width": 1200, "height": 900}, offline=True), []
    tab.on("pageerror", problems.append)
    tab.on("console", lambda message: message.type == "error" and problems.append(message.text))
    tab.on("request", lambda r: r.is_navigation_request() or r.url.startswith("data:") or problems.append(r.url))
    yield tab
    tab.close()
    assert problems == []
