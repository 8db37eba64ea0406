# SPDX-License-Identifier: GPL-3.0-or-later
"""The page in headless Chromium."""

import itertools
from urllib.parse import urlsplit

import pytest
from browser_kit import CHROMIUM, DRIVER, open_browser, resize
from dronewatch.outputs.web import board
from dronewatch.reports import Health
from dronewatch.stream import Chunk
from selenium.webdriver.support.wait import WebDriverWait
from web_kit import CENTER_HZ, TOKEN, alert, burst, progress, serving, tone_in_noise

pytestmark = pytest.mark.skipif(not (CHROMIUM and DRIVER), reason="needs chromium and chromedriver")

# Notes the words that are drawn on a canvas.
WATCH_CANVAS = """
const fillText = CanvasRenderingContext2D.prototype.fillText;
window.drawn = new Set();
CanvasRenderingContext2D.prototype.fillText = function (text, ...place) {
  drawn.add(text);
  fillText.call(this, text, ...place);
};
"""
BRIGHTEST_COLUMN = """
const canvas = document.getElementById("waterfall");
const { data } = canvas.getContext("2d").getImageData(40, 2, canvas.width - 40, 1);
const sums = Array.from({ length: data.length / 4 }, (_, x) => data[4 * x] + data[4 * x + 1]);
return sums.indexOf(Math.max(...sums)) / sums.length;
"""


class Page:
    def __init__(self, browser):
        self.browser, self.run = browser, browser.execute_script

    def text(self, selector):
        return self.run("return document.querySelector(arguments[0])?.innerText ?? ''", selector)

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def until(self, condition):
        WebDriverWait(self.browser, 30, 0.05).until(lambda _: condition())

    def shows(self, selector, words):
        self.until(lambda: words in self.text(selector))


@pytest.fixture(scope="module")
def browser():
    with open_browser() as chromium:
        yield chromium


@pytest.fixture
def page(browser, monkeypatch):
    monkeypatch.setattr(board, "STALL_S", 1e6)
    resize(browser, 1280, 800)
    browser.get_log("browser")
    return Page(browser)


def test_a_drone_comes_and_goes(page):
    with serving() as web:
        web.write([progress(0.1)])
        page.browser.get(web.url)
        page.shows("#banners", "No drone heard")
        web.write([alert(severity="low", label="unknown_link", id=2)])
        page.shows("#banners", "Suspect signal")
        known = {"serial": "1581F4XF", "latitude": 51.447312}
        web.write([alert(identity=known)])
        page.shows("#banners", "Drone detected")
        assert page.browser.title == "Drone detected · roof"
        for words in ("DJI DroneID", "DRONE", "valid checksum", "2440 MHz", "1581F4XF", "51.447312"):
            assert words in page.text(".alert")

        web.write([alert("end", identity=known)])
        page.shows("#history", "1581F4XF")
        page.find("#history summary").click()
        web.write([alert("end", severity="low", label="unknown_link", id=2)])
        page.shows("#banners", "No drone heard")
        assert "51.447312" in page.text("#history")  # the opened entry stayed open

        assert [entry for entry in page.browser.get_log("browser") if entry["level"] == "SEVERE"] == []
        fetched = page.run("return performance.getEntriesByType('resource').map((entry) => entry.name)")
        assert fetched and all(url.startswith(web.url) for url in fetched)


def test_the_waterfall_shows_samples_and_names_bursts_in_each_band(page):
    with serving() as web:
        page.browser.get(web.url)
        page.run(WATCH_CANVAS)
        samples, times_s = tone_in_noise(0.1), itertools.count(0, 0.1)

        def is_drawn(center_hz, *words):
            time_s = next(times_s)
            web.see(Chunk((samples,), time_s, (center_hz,)))
            web.write([burst(time_s=time_s - 0.5, center_hz=center_hz - 7e5), progress(time_s)])
            return set(words) <= set(page.run("return [...drawn]"))

        web.write([alert()])
        page.until(lambda: is_drawn(CENTER_HZ, "wifi", "#1 dji_droneid", "2440"))
        assert page.run(BRIGHTEST_COLUMN) == pytest.approx(0.75, abs=0.01)
        page.until(lambda: is_drawn(5800e6, "5800"))
        page.shows("#health", "2439 to 2441 MHz, 5799 to 5801 MHz")


def test_deafness_and_a_lost_connection_are_as_loud_as_a_drone(page):
    with serving() as web:
        deaf = Health(0.1, ("unplugged",), 0, 0, 0, shed=1234, time_coverage=0.25, detail="no such device")
        web.write([progress(0.1), alert(), deaf])
        page.browser.get(web.url)
        page.shows("#banners", "Sensor is deaf")
        assert "No such device" in page.text("#banners")
        assert "1,234" in page.text("#health") and "25%" in page.text("#health")
        loudness = [
            [page.find(f".{kind}").value_of_css_property("background-color"), page.find(f".{kind}").size]
            for kind in ("drone", "fault")
        ]
        assert loudness[0][0] == loudness[1][0] and loudness[0][1]["height"] <= loudness[1][1]["height"]
    page.shows(".fault", "Connection lost")
    assert page.browser.title.startswith("Connection lost")
    assert page.text("#alerts-title").lower() == "last known alerts"
    with serving(urlsplit(web.url).netloc) as again:
        again.write([progress(0.1)])
        page.shows("#banners", "No drone heard")


def test_text_from_the_air_stays_text_and_fits_a_phone(page):
    markup = "<img src=x onerror=alert(1)><b>bold</b>"
    with serving() as web:
        identity = {markup: markup, "serial": "abc\u202edef\ud800", "ssid": "W" * 300}
        web.write(
            [alert(state, label=markup, evidence=markup, identity=identity) for state in ("end", "start")]
        )
        resize(page.browser, 320, 640)
        page.browser.get(web.url)
        page.shows(".alert", markup)
        assert r"abc\u{202e}def\u{d800}" in page.text(".alert")
        assert page.run("return document.querySelectorAll('main img, #banners img, .alert b').length") == 0
        assert page.run("return document.documentElement.scrollWidth") == 320


def test_the_token_is_typed_or_given_in_the_address(page):
    with serving(token=TOKEN) as web:
        page.browser.get(web.url)
        page.shows("#banners", "Token needed")
        page.find("#token").send_keys("wrong\n")
        page.shows("#banners", "That token is wrong")
        assert "roof" not in page.text("body")
        page.browser.get(f"{web.url}#token={TOKEN}")
        page.shows("#sensor-id", "roof")
        assert page.browser.current_url == web.url
