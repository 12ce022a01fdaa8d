"""Real TensorBoard, in a real browser, shows what we wrote on each of its pages."""

import os
import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import tracing
from tests.peers.servers import LOADERS, tensorboard
from tracing import summary

LINE = 'g.render-area path.line[d*="L"]'
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@tracing.function(strict=True)
def log(weights, step):
    with summary.name_scope("train"):
        summary.scalar("loss", np.abs(weights).mean() / (step + 1), step=step)
    summary.histogram("weights", weights, step=step)
    summary.image("picture", weights.reshape(1, 20, 30, 1), step=step)
    summary.audio("sound", weights.reshape(1, -1, 1), 8000, step=step)
    summary.text("note", "all is **well**", step=step)
    summary.pr_curve("curve", weights > 0.5, np.sqrt(weights), step=step)


@pytest.fixture(scope="module")
def logdir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    weights = np.random.default_rng(0).random(600)
    with summary.create_file_writer(folder / "trial") as writer, writer.as_default():
        summary.hparams({"optimizer": {"name": "adamant"}, "rate": 0.125})
        for step in range(8):
            log(weights, step)
        summary.graph(log.get_concrete_function(weights, 7).graph)
    assert log.cache_info().hits == 6
    return folder


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "These tests need Chromium on the PATH, such as Debian's package `chromium`."
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        yield browser
        browser.close()


@pytest.fixture(scope="module", params=LOADERS)
def address(request, logdir, tmp_path_factory):
    with tensorboard(logdir, tmp_path_factory.mktemp("server"), request.param) as address:
        yield address


def scalars(page):
    line = page.locator(f"tf-scalar-card {LINE}").last
    # The chart may leave out the first point, as an outlier.
    expect(line).to_have_attribute("d", re.compile(r"^M[^L]+(L[^L]+){6,7}$"))
    points = page.evaluate(
        "fetch('data/plugin/scalars/scalars?run=trial&tag=train/loss').then(r => r.json())"
    )
    assert [step for _, step, _ in points] == list(range(8))
    expect(page.locator("tf-scalar-card").first).to_contain_text("train/loss")


def histograms(page):
    expect(page.locator("vz-histogram-timeseries g.histogram")).to_have_count(8)


def images(page):
    picture = page.locator("tf-image-loader img").first
    expect(picture).to_have_js_property("naturalWidth", 30)
    expect(picture).to_have_js_property("naturalHeight", 20)


def audio(page):
    expect(page.locator("tf-audio-loader audio").first).to_have_js_property("duration", 0.075)


def text(page):
    expect(page.locator("tf-text-loader strong")).to_have_text(["well"] * 8)


def graphs(page):
    for name in ("weights", "train"):
        expect(page.locator(f'tf-graph-scene g.node[data-name="{name}"]').first).to_be_attached()


def hparams(page):
    table = page.locator("tf-hparams-table-view")
    expect(table).to_contain_text("adamant")
    expect(table).to_contain_text("0.125")


def pr_curves(page):
    card = page.locator("tf-pr-curve-card").first
    expect(card).to_contain_text("curve")
    expect(card).to_contain_text("step 7")
    expect(card.locator(LINE).first).to_be_attached()


@pytest.mark.parametrize(
    "shows", [scalars, histograms, images, audio, text, graphs, hparams, pr_curves]
)
def test_the_page_shows_the_data(browser, address, shows):
    expect.set_options(timeout=20_000)
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    try:
        # The server answers before it has read the logs, and a page does not ask again.
        for tries_left in (2, 1, 0):
            page.goto("about:blank")
            page.goto(f"{address}/#{shows.__name__}")
            try:
                shows(page)
                break
            except AssertionError:
                if not tries_left:
                    raise
    finally:
        if folder := os.environ.get("TRACING_SCREENSHOTS"):
            page.screenshot(path=f"{folder}/{shows.__name__}.png")
        page.close()
