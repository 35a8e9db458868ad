"""The report as a file, in a browser and on the command line."""

import gzip
import json
import re
import shutil
from base64 import b64decode
from html import unescape
from pathlib import Path

import numpy as np
import pytest
from conftest import EXAMPLE, FIXTURES
from planted import TREE, worded

import hetnet
from hetnet.analysis.report.contents import distinct_names, longest_text

MARKUP = "</script><script>window.ran=1</script><img src=x onerror='window.ran=1'><!--\"{{7*7}}"
COLUMN, CLASS = "<u>who</u>", "<img src=y onerror=window.ran=1>"
CLASSIFY = ("classify", "docs.csv", "--text", "description", "--id", "id", "--labels", "learning,web")


def table_of(path):
    packed = re.search(r'id="packed-documents">([^<]*)', Path(path).read_text(encoding="utf-8"))[1]
    return json.loads(gzip.decompress(b64decode(packed)))


def text_of(path):
    return unescape(re.sub("<[^>]*>", " ", Path(path).read_text(encoding="utf-8").split("<script")[0]))


@pytest.fixture(scope="module")
def frame():
    frame = worded(0, size=60).rename(columns={"author": COLUMN})
    frame.loc[20, ["id", "text"]] = MARKUP, f"{MARKUP} Zürich (a+b)"
    frame.loc[21, ["text", COLUMN]] = "", ""
    frame.loc[22, "text"] += " filler" * 100 + " needle"
    return frame.replace({"music-fan-0": MARKUP})


@pytest.fixture(scope="module")
def model(frame):
    vectors = np.random.default_rng(0).normal(np.eye(8)[np.arange(60) % 5], 0.3)
    vectors[21] = 0
    labels = hetnet.read_labels(TREE)
    labels, _ = labels.renamed({labels.index("music"): CLASS})
    examples = dict(zip(frame.id[:10], frame.gold[:10].replace("music", CLASS), strict=True))
    graph = hetnet.read(frame, id="id", metadata={COLUMN: "global"}, labels=labels, examples=examples, vectors=vectors)
    return hetnet.Auto(encoder=None).fit(graph)


@pytest.fixture
def no_plotly_script(monkeypatch):
    """Compressing it is most of the work on a small report."""
    monkeypatch.setattr("hetnet.analysis.report.get_plotlyjs", str)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_in_a_browser(model, frame, tmp_path):
    from playwright.sync_api import sync_playwright

    path = hetnet.report(model, tmp_path / "report.html", title=MARKUP, notices=[MARKUP])
    labelled = model.predict(model.graph_).to_frame().sort_values("confidence", kind="stable")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium")) as browser,
    ):
        page, errors, requests = browser.new_page(offline=True, viewport={"width": 390, "height": 800}), [], []
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        for figure in ("map", "taxonomy", "columns"):
            page.wait_for_selector(f"#{figure} .point", state="attached")

        def ids():
            return page.locator("#rows .id").all_text_contents()

        def search(query):
            page.fill("#search", query)
            return ids()

        assert ids() == list(labelled.id[:25])
        page.click("#next")
        assert ids() == list(labelled.id[25:50])
        assert search("NEEDLE") == ["d22"]
        assert page.locator("#rows mark").all_text_contents() == ["needle"]
        assert search("needle filler") == ["d22"]
        assert search('"needle filler"') == []
        assert search("zÜrich (a+b)") == [MARKUP]
        assert MARKUP in page.text_content("#rows .text")
        search("")
        page.select_option("#class-filter", str(model.taxonomy_.index("food")))
        assert set(ids()) <= set(labelled.id[["food" in path for path in labelled.labels]])
        assert page.text_content("#count").startswith(f"{sum('food' in path for path in labelled.labels)} of 60")
        page.click("#clear")
        page.select_option("#confidence-filter", "0.3")
        assert ids() == list(labelled.id[labelled.confidence < 0.3][:25])
        page.locator("#sizes button", has_text=CLASS).click()
        assert page.locator("article:visible h3").text_content() == CLASS
        (word := page.locator("article:visible .chip").first).click()
        assert set(ids()) == set(frame.id[frame.text.str.contains(rf"\b{word.text_content()}\b")])
        page.locator("article:visible .chip", has_text="</script>").click()
        assert set(ids()) == set(frame.id[frame[COLUMN] == MARKUP])
        assert page.text_content("#value-filter") == f"{COLUMN}: {MARKUP}"

        assert page.title() == MARKUP
        assert MARKUP in page.text_content("#warnings")
        assert "1 document got no label" in page.text_content("#warnings")
        assert page.locator("img, u").count() == 0
        assert page.evaluate("() => [window.ran, document.documentElement.scrollWidth]") == [None, 390]
    assert errors == []
    assert requests == [path.as_uri()]


@pytest.mark.usefixtures("no_plotly_script")
def test_long_texts_are_shortened_and_the_page_says_so(model, frame, tmp_path):
    assert longest_text(np.array([2, 50, 9, 30]), 41) == 15
    assert longest_text(np.array([2, 50]), 52) == 50
    path = hetnet.report(model, tmp_path / "r.html", characters=int(frame.text.str.len().sum()) - 20)
    assert [row for row, text in enumerate(table_of(path)["text"]) if text != frame.text[row]] == [22]
    assert "1 text is shown and searched only up to" in text_of(path)


def test_classes_of_one_name_are_told_apart():
    twins = [{"id": id, "name": "Misc"} for id in "xy"]
    taxonomy = hetnet.read_labels(["Food > Other", "Sport > Other", *twins])
    names = [one["name"] for one in distinct_names(taxonomy)]
    assert names == ["Food", "Food › Other", "Sport", "Sport › Other", "Misc (x)", "Misc (y)"]


@pytest.mark.usefixtures("no_plotly_script")
def test_another_method_is_described_by_its_documents(tmp_path):
    model, docs = hetnet.load(FIXTURES / "format-3" / "metacat"), worded(0, size=50).assign(cites=None)
    with pytest.raises(hetnet.InputError, match="holds no text"):
        hetnet.report(model, tmp_path / "r.html")
    with pytest.raises(hetnet.InputError, match="aren't the model's"):
        hetnet.report(model, tmp_path / "r.html", docs, predictions=model.predict(docs[:5]))
    predictions = model.predict(docs, keep="gold")
    predictions.label[:] = predictions.label.new_tensor([model.taxonomy_.index(gold) for gold in docs.gold])
    path = hetnet.report(model, tmp_path / "r.html", docs, predictions=predictions)
    assert re.search(r"music\s+10 documents[^›]*?Top words\s+music[^›]*?author\s+music-fan", text_of(path))
    assert dict(table_of(path)["columns"])["gold"] == [[gold] for gold in docs.gold]


@pytest.mark.usefixtures("no_plotly_script")
def test_classify_predict_and_update(cli, repos):
    docs = repos[:10].copy()
    docs.loc[0, "description"] *= 40
    docs.to_csv("docs.csv")
    assert cli(*CLASSIFY, "--out", "o.csv", "--save", "m", "--report", "m/a.html").status == 0
    assert table_of("m/a.html")["id"] == list(docs.id)
    assert text_of("m/a.html").count("1 of 10 documents were cut") == 1
    assert cli("predict", "m", EXAMPLE / "new.csv", "--out", "o.csv", "--report", "b.html").status == 0
    assert table_of("b.html")["confidence"] == [float(value) for value in hetnet.read_table("o.csv").confidence]
    assert cli("update", "m", "docs.csv", "--add", "security", "--report", "c.html").status == 0
    assert table_of("c.html")["text"] == list(docs.description)
    assert table_of("c.html")["classes"][-1]["name"] == "security"
    assert "no text" in cli("update", "m", "--add", "games", "--report", "c.html").err


@pytest.mark.usefixtures("no_plotly_script")
def test_a_file_without_rows_gets_an_empty_output_and_an_empty_page(cli, repos):
    repos[:10].to_csv("docs.csv")
    repos[:0].to_csv("no-rows.csv")
    assert cli(*CLASSIFY, "--metadata", "owner", "--out", "o.csv", "--save", "m").status == 0
    assert cli("predict", "m", "no-rows.csv", "--keep", "name", "--out", "o.csv", "--report", "r.html").status == 0
    assert Path("o.csv").read_text().splitlines() == ["id,label,name,labels,confidence,top,source,input_name"]
    assert table_of("r.html")["id"] == []
    assert "0 documents" in text_of("r.html")


@pytest.mark.parametrize(
    ("report", "message"),
    [
        ("docs.csv", "would overwrite"),
        ("link.html", "would overwrite"),
        ("o.csv", "would overwrite"),
        ("m.html", "would overwrite"),
        ("r.pdf", "End its name in .html"),
        ("docs.csv/r.html", "is a file"),
    ],
)
def test_a_bad_path_is_refused_before_the_documents_are_read(cli, report, message):
    Path("docs.csv").write_text("no such column")
    Path("link.html").symlink_to("docs.csv")
    result = cli(*CLASSIFY, "--out", "o.csv", "--save", "m.html", "--report", report)
    assert result.status == 2
    assert message in result.err
    assert Path("docs.csv").read_text() == "no such column"


@pytest.mark.parametrize("labels", [["sport", "food"], ["sport"]])
def test_a_report_with_none_of_these(labels, tmp_path, no_plotly_script):
    texts = ["A late goal won the final", "Lentil soup", "The striker was injured", "The senate passed the tax bill"]
    model = hetnet.Auto().fit(hetnet.read(texts, labels=labels, examples={0: "sport"}, allow_none=True))
    table = table_of(hetnet.report(model, tmp_path / "report.html"))
    assert table["classes"][table["label"][3]]["name"] == "none of these"
