"""The report, read as a document and opened in a browser."""

import base64
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

import riata
from riata.display.accuracy import assess
from riata.display.report import render_report
from riata.display.story import Story

SCRIPT = "<script>document.title='ran'</script>"
AWKWARD = [SCRIPT, "$x_{$", "_first", "价格", "\x1b[2J\x00", "W" * 2000, '"><img src=x>{{ 7 * 7 }}']


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.rows, self.pieces, self.in_cell = set(), [], [], [], False
        self.feed(html)
        self.text = " ".join("".join(self.pieces).split())
        self.rows = [[" ".join(cell.split()) for cell in row] for row in self.rows]

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]
        if tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")
            self.in_cell = True

    def handle_endtag(self, tag):
        self.in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        self.pieces.append(data)
        if self.in_cell:
            self.rows[-1][-1] += data

    def row(self, start):
        return next(row for row in self.rows if row[0].startswith(start))

    def worst(self):
        return self.rows[self.rows.index(self.row("row")) + 1]

    def pictures(self):
        """The texts in each."""
        images = [base64.b64decode(link.split(",")[1]) for link in self.links if link[0] != "#"]
        roots = map(ElementTree.fromstring, images)
        return [{text.text for text in root.findall(".//{*}text")} for root in roots]


def problem(n=200, p=7):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p))
    return X, 2 * X[:, 0] - X[:, 1] + 0.5 * rng.standard_normal(n)


def report(X, y, target=("y",), story=None, alphas=12, **options):
    cv = riata.cross_validate(X, y, cv=3, alphas=alphas, **options)
    return cv, render_report(cv, Story("data.csv", target, y, len(y))._replace(**story or {}))


def awkward_report():
    X, _ = problem()
    frame = pl.DataFrame(X, AWKWARD).with_columns(kind=np.where(X[:, 0] > 0, SCRIPT, "b"))
    y = X.sum(axis=1) + 5 * (X[:, 0] > 0)
    story = {"data": SCRIPT, "command": SCRIPT, "notices": [SCRIPT], "findings": [SCRIPT, "\udcff"]}
    return report(frame, y, [f"$x_{{$ {SCRIPT}"], story, alphas=[1, 0.1, 0.01])[1]


def test_report_tells_the_whole_story():
    X, y = problem()
    y[17] += 9
    test = assess(riata.fit(X, y, 0.1).context, y[:5], y[:5] + 0.25)
    story = {
        "rows_read": 208,
        "rows_dropped": 3,
        "notices": ["Gaps were filled."],
        "findings": ["The naive forecast wins."],
        "command": "riata fit data.csv --target y",
        "row_numbers": np.arange(200) + 1000,
        "naive_link": y + 2,
        "test": test,
    }
    cv, html = report(X, y, story=story)
    page = Page(html)
    told = "208 rows read", "3 dropped", "Gaps were filled.", "naive forecast wins", "duality gap"
    for expected in (*told, story["command"], f"uses {len(cv.best.support)} of 7"):
        assert expected in page.text
    coef, standardised = map(float, page.row("x0")[1:3])
    assert [coef, standardised] == pytest.approx(cv.best.coef[0] * np.r_[1, X[:, 0].std()], 1e-3)
    model, empty, naive = map(float, page.row("mean absolute error")[1:])
    assert model == pytest.approx(np.abs(cv.predictions - y).mean(), 1e-3)
    assert empty == pytest.approx(np.abs(y - y.mean()).mean(), 0.03)
    assert naive == 2
    assert ["mean absolute error", "0.25"] in page.rows
    assert page.worst()[0] == "1017"
    _, curve, path = page.pictures()
    assert {"x0", "x1"} <= path
    assert sum("(min)" in text or "(1se)" in text for text in curve) == 2
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert html == report(X, y, story=story)[1]


@pytest.mark.parametrize("family", ["binomial", "multinomial", "poisson", "cox", "gaussian"])
def test_each_family_has_its_measures_and_finds_a_planted_row(family):
    X, signal = problem()
    rng, planted = np.random.default_rng(1), signal.argmin()
    signal[planted] = 6
    time = rng.exponential(np.exp(-signal))
    y, target, expected = {
        "binomial": (np.where(signal > 0, "yes", "no"), ["y"], ["odds ratio", "AUC", "“yes”"]),
        "multinomial": (np.digitize(signal, [-1, 1]), ["y"], ["log loss", "class"]),
        "poisson": (rng.poisson(np.exp(signal / 2)), ["y"], ["rate ratio", "actual total"]),
        "cox": (np.c_[time, time < 9], ["days", "died"], ["hazard ratio", "concordance"]),
        "gaussian": (np.c_[X[:, 2], signal], ["left", "right"], ["for right", "R squared"]),
    }[family]
    page = Page(report(X, y, target, family=family, alphas=[0.3, 0.1, 0.03])[1])
    for words in (*expected, "empty model"):
        assert words in page.text
    assert page.worst()[0] == str(planted + 1)
    assert len(page.pictures()) == 3


def test_every_level_of_a_used_column_has_its_row_count():
    X, y = problem()
    town = np.repeat(["Ames", "Boone", "Cedar"], [120, 50, 30])
    frame = pl.DataFrame({"size": X[:, 0], "town": town, "pool": ["no"] * 190 + ["yes"] * 10})
    page = Page(report(frame, y + 9 * (town == "Cedar") + 9 * (np.arange(200) >= 190))[1])
    assert page.row("town=Cedar")[1] == "30"
    assert ["town", "Ames (120), Boone (50), Cedar (30)"] in page.rows
    assert ["pool", "no (190), yes (10)"] in page.rows


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"alphas": [100, 50]}, "The model is empty"),
        ({"alphas": [0]}, "largest gradient"),
        ({"n_features": 1}, "uses 1 of 7"),
    ],
)
def test_unusual_models(options, expected):
    assert expected in Page(report(*problem(), **options)[1]).text


def test_a_kept_feature_does_not_flatten_the_path():
    X, y = problem()
    options = {"penalty_factor": [1, 1, 0, 1, 1, 1, 1]}
    assert "x2" in Page(report(X, y + X[:, 2], **options)[1]).pictures()[2]
    page = Page(report(X, y + 100 * X[:, 2], **options)[1])
    assert {"x0", "x1", "x2"} & page.pictures()[2] == {"x0", "x1"}
    assert "would dwarf the rest" in page.text


def test_a_constant_target():
    page = Page(report(problem()[0], np.full(200, 3.0))[1])
    assert page.row("R squared")[1] == "n/a"


def test_size_is_bounded_in_rows_and_features():
    tall = report(*problem(100_000, 3), alphas=[1, 0.1])[1]
    wide = report(*problem(30, 5000), l1_ratio=0, alphas=[100, 10])[1]
    assert len(tall) < 400_000
    assert len(wide) < 1_000_000
    assert "3,000 still smaller effects" in Page(wide).text


def test_text_stays_text():
    html = awkward_report()
    page = Page(html)
    assert "script" not in page.tags
    assert len(page.links) == 3
    assert html.replace("\n", "").isprintable()
    assert html.encode()
    for name in (SCRIPT, "$x_{$", "价格", r"\x1b[2J\x00", AWKWARD[-1], "kind="):
        assert page.row(name)
    assert {"$x_{$", "_first", "价格"} <= page.pictures()[2]


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_a_browser_shows_every_picture_and_runs_nothing(tmp_path):
    # The page allows no script, so it is examined from a frame around it.
    (tmp_path / "report.html").write_text(awkward_report(), "utf-8")
    (tmp_path / "frame.html").write_text(
        """<iframe src="report.html" width="700" onload="
        const page = this.contentDocument, root = page.documentElement;
        const shown = [...page.images].filter(image => image.naturalWidth > 0).length;
        document.title = [shown, page.scripts.length, root.scrollWidth - root.clientWidth];
        "></iframe>"""
    )
    flags = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
        "--disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
    )
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    command = ["chromium", *flags.split(), *["--no-sandbox"] * is_root]
    command += [f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "frame.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    assert re.findall("<title>(.*)</title>", dom) == ["3,0,0"]
