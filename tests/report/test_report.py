import base64
import re
import shutil
from collections import Counter
from dataclasses import replace

import matplotlib
import numpy as np
import pytest
from astropy.table import Table
from report_helpers import GRID, made_validation

from photzplug import InputError, OutputError, PDFs, Sources
from photzplug.astro.cosmology import distance_table, radio_luminosity
from photzplug.metrics import figures as metrics
from photzplug.metrics.points import PointEstimates
from photzplug.metrics.validation import Scores, Validation
from photzplug.output.scores import report_processes
from photzplug.report import (
    cuts,
    plot_sources,
    reliability,
    samples,
    statistics,
    tables,
    verdict,
    write_report,
)
from photzplug.report.exhibits import Exhibits
from photzplug.report.page import CONTENTS
from photzplug.report.report_data import ReportData
from photzplug.report.section import MissingData, printable
from photzplug.subprocesses import Subprocesses

pytestmark = pytest.mark.filterwarnings("error")

MEMBERS = ("_$\\oops{$", "#<img src=x>\n=1\x07星")
POPULATION = "../</td><script>1</script>"
TITLE = "</title><b>$x^$ & co"
ENTRIES = [entry for entries in CONTENTS.values() for entry in entries]


@pytest.fixture(scope="module")
def awkward():
    bands = tuple(f"${letter}_^<i>" for letter in "abcdefghj")
    made = made_validation(150, MEMBERS, 0.3, 0.3, population=POPULATION, bands=bands)
    z = made.sources.z_spec + 0.1
    compared = [PointEstimates(MEMBERS[1], z, z - 0.2, z + 0.2)]
    return replace(made, notes=["<u>a note</u>"], compared=compared)


@pytest.fixture(scope="module")
def folder(awkward, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report") / "out"
    with matplotlib.rc_context({"text.usetex": True}):
        before = dict(matplotlib.rcParams.items())
        write_report(awkward, folder, TITLE)
        assert dict(matplotlib.rcParams.items()) == before
    return folder


def test_every_exhibit_is_saved_under_our_own_name(folder):
    assert {path.name for path in folder.parent.rglob("*") if path.is_dir()} == {"out", "figures"}
    assert {path.stem for path in folder.glob("figures/*")} == {entry.stem for entry in ENTRIES}
    figures = list(folder.glob("figures/*.pdf"))
    assert len(figures) == (folder / "report.html").read_text("utf-8").count("<img") == 19
    for path in figures:
        assert path.read_bytes().startswith(b"%PDF")
        assert len(Table.read(path.with_suffix(".ecsv")))


def test_the_saved_scores_are_those_of_the_metrics(awkward, folder):
    saved, expected = Table.read(folder / "figures/scores.ecsv"), metrics.tabulate(awkward)
    for name in MEMBERS:
        (row,) = saved[(saved["method"] == printable(name)) & (saved["population"] == POPULATION)]
        for key in ("n", "sigma_nmad", "outliers", "cde_loss"):
            assert row[key] == pytest.approx(expected["member"][name][POPULATION][key], rel=1e-6)


def test_the_page_stands_alone_in_chromium(folder):
    playwright = pytest.importorskip("playwright.sync_api")
    browser_path = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    if browser_path is None:
        pytest.skip("neither chromium-headless-shell nor chromium is installed")
    alone = shutil.copy(folder / "report.html", folder.parent / "alone.html")
    requests, complaints = [], []
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=browser_path)
        page = browser.new_page(viewport={"width": 1000, "height": 800}, offline=True)
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(alone.as_uri())
        widths = page.evaluate(
            "Promise.all([...document.images].map(i => i.decode().then(() => i.naturalWidth)))"
        )
        assert len(widths) == 19 and min(widths) > 300
        assert [url for url in requests if not url.startswith("data:")] == [alone.as_uri()]
        assert not complaints
        assert page.locator("script, u, i, h1 b").count() == 0
        assert page.title().endswith(TITLE)
        text = page.text_content("body")
        assert all(name in text for name in (*MEMBERS, POPULATION, TITLE, "<u>a note</u>"))
        assert page.locator("h2").first.text_content() == "Verdict"
        assert page.evaluate("document.documentElement.scrollWidth") <= 1000


def test_names_are_drawn_as_they_were_written(awkward):
    legend = reliability.member_shares(ReportData(awkward)).figure.legends[0]
    drawn = [text.get_text().strip().replace("\\$", "$") for text in legend.get_texts()]
    assert drawn == [MEMBERS[0], "#<img src=x>\\n=1\\x07\\u661f"]


def test_what_lacks_data_says_what_it_needs():
    made = made_validation(5)
    sources = replace(Sources.from_ids(made.sources.ids), z_spec=made.sources.z_spec)
    study = ReportData(Validation(GRID, sources, [made.methods[4]]))
    needs = {}
    for entry in ENTRIES:
        try:
            entry.make(study)
        except MissingData as lack:
            needs[entry.stem] = str(lack)
    assert "[radio]" in needs["radio_flux"] and "[bands]" in needs["by_magnitude"]
    assert not {"scores", "photoz"} & set(needs) and "p_outlier" in needs["outlier_cuts"]
    assert "too few" in verdict.statements(study)["Calibration"]


def test_with_no_pz_the_page_says_so(tmp_path):
    sources = made_validation(5).sources
    nothing = Scores.score("hybrid", "consensus", None, PDFs.absent(GRID, 5), sources)
    write_report(Validation(GRID, sources, [nothing]), tmp_path, "empty")
    assert "nothing could be scored" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("scatter", "width", "calibration", "contest"),
    [
        (0.05, 0.05, "calibrated", "better than both"),
        (0.2, 0.1, "overconfident", "better than gpz; worse than eazy"),
        (0.03, 0.08, "too cautious", "better than both"),
    ],
)
def test_the_verdict_follows_the_truth(scatter, width, calibration, contest):
    said = verdict.statements(ReportData(made_validation(600, scatter=scatter, width=width)))
    assert said["Calibration"].startswith(f"P(z) is {calibration} overall")
    assert contest in said["Against its members"]
    assert said["Coverage"].startswith("25.0% of the catalogue")


def test_the_weighting_figure_says_which_weights_it_shows(awkward):
    assert "unweighted" in samples.weighting(ReportData(awkward)).caption
    weighted = replace(awkward, weights=np.linspace(0.5, 1.5, 150))
    assert "used in training" in samples.weighting(ReportData(weighted)).caption


def test_reweighting_to_a_faint_catalogue_gives_the_faint_sources_scores():
    made = made_validation(600)
    faint = made.magnitude > np.median(made.magnitude)
    output = made.methods[0]
    z_phot = made.sources.z_spec + np.where(faint, 5, 0)
    methods = [replace(output, rows=output.rows | {"z1_median": z_phot})]
    study = ReportData(replace(made, methods=methods, sample=made.sources[faint]))
    assert study.scores[study.output, "all"]["outliers"] == 0.5
    assert tables.reweighted(study).columns()["outliers"][0] > 0.9


def test_the_stated_cuts_keep_what_the_table_says(awkward):
    rows, agn = awkward.methods[0].rows, awkward.sources.populations[POPULATION]
    width = (rows["z_u68"] - rows["z_l68"]) / (1 + rows["z1_median"])
    errors = metrics.scaled_errors(rows["z1_median"], awkward.sources.z_spec)
    for row in Table(cuts.on_width(ReportData(awkward)).columns()):
        kept = (agn == (row["population"] == POPULATION)) & (width <= row["limit"])
        assert (kept.sum(), metrics.outlier_share(errors[kept])) == (row["n"], row["outliers"])


def test_luminosity_agrees_with_astropy():
    from astropy import cosmology, units

    z = np.array([0.003, 0.1, 1, 6])
    distance = cosmology.FlatLambdaCDM(70, 0.3).luminosity_distance(z)
    expected = (4 * np.pi * distance**2 * 2 * units.mJy / (1 + z) ** 0.3).to_value("W / Hz")
    assert radio_luminosity(np.full(4, 2.0), z, -0.7, distance_table()) == pytest.approx(
        expected, rel=1e-3
    )


def test_uncertainties_agree_with_theory():
    from scipy.stats import binomtest, norm

    for n_rows in (400, 40_000):
        errors = np.random.default_rng(0).normal(0, 0.2, n_rows)
        share, density = 2 * norm.sf(1), 2 * norm.pdf(norm.ppf(0.75)) / 0.2
        expected = np.array([1.48 / (2 * density), np.sqrt(share * (1 - share))]) / np.sqrt(n_rows)
        assert statistics.bootstrap(errors) == pytest.approx(expected, rel=0.3)
    for count in (0, 3):
        wilson = binomtest(count, 20).proportion_ci(2 * norm.cdf(1) - 1, "wilson")
        assert statistics.binomial_interval(count / 20, 20) == pytest.approx(wilson, abs=1e-9)


def test_bins_hold_each_row_once_and_none_is_sparse():
    x = np.r_[np.random.default_rng(0).lognormal(0, 1, 500), np.nan]
    bins = statistics.split(np.arange(501), x)
    assert sorted(np.concatenate(bins)) == list(range(500))
    assert len(bins) > 3 and min(map(len, bins)) >= statistics.LEAST_PER_BIN


@pytest.mark.parametrize(("name", "start"), [("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF")])
def test_sources_are_plotted_in_the_format_of_the_suffix(awkward, tmp_path, name, start):
    explanation = awkward.explain(np.array([3]))
    plot_sources(replace(explanation, consensus=PDFs.absent(GRID, 1)), tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)


def test_a_plot_that_cannot_be_made_is_refused(awkward, tmp_path):
    with pytest.raises(OutputError, match=r"\.png"):
        plot_sources(awkward.explain(np.arange(1)), tmp_path / "a.txt")
    with pytest.raises(InputError, match="1 to 48 sources"):
        plot_sources(awkward.explain(np.arange(49)), tmp_path / "a.png")
    assert not list(tmp_path.iterdir())


def test_another_process_draws_the_same_figure_in_the_users_style(awkward, tmp_path):
    (entry,) = [entry for entry in ENTRIES if entry.stem == "pit"]
    style = {"axes.facecolor": "#123456", "svg.hashsalt": "fixed"}
    with matplotlib.rc_context(style), report_processes(True, 2) as others:
        here, there = Exhibits(Subprocesses()), Exhibits(others)
        for exhibits in (here, there):
            exhibits.start([entry], ReportData(awkward))
        (task,) = there._started[entry].args
        assert task.tried.wait(60) and task.results
        shown = [exhibits.publish(entry, tmp_path, Counter()) for exhibits in (here, there)]
    images = [re.sub(b"<dc:date>.*", b"", base64.b64decode(one["image"])) for one in shown]
    assert images[0] == images[1] and b"#123456" in images[1]
