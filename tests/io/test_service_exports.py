"""Files in the shapes that GitHub, Twitter, Amazon and arXiv give them, read with the options in the docs."""

import gzip
import json
import re
import shlex

import pytest
from conftest import ROOT

import hetnet

REPOS = [
    {"id": 7, "full_name": "ann/rye", "description": "Bread recipes", "owner": {"login": "ann", "id": 1},
     "topics": ["food", "baking"], "language": None, "license": None},
    {"id": 8, "full_name": "null/goal", "description": None, "owner": {"login": "null", "id": 2},
     "topics": [], "language": "Go", "license": {"spdx_id": "MIT"}},
]  # fmt: skip
TWEETS = [
    {"id": "1445078208190291968", "text": "Fresh #rye \ud83c", "author_id": "12",
     "entities": {"hashtags": [{"start": 6, "end": 10, "tag": "rye"}]}},
    {"id": "1445078208190291969", "text": "Late goal", "author_id": "13",
     "referenced_tweets": [{"type": "replied_to", "id": "1445078208190291968"}]},
]  # fmt: skip
STATUSES = [
    {"id": 1445078208190291968, "id_str": "1445078208190291968", "full_text": "Fresh #rye",
     "user": {"screen_name": "NA"}, "entities": {"hashtags": [{"text": "rye"}]}, "in_reply_to_status_id_str": None},
    {"id": 1445078208190291969, "id_str": "1445078208190291969", "full_text": "Late goal",
     "user": {"screen_name": "bo"}, "entities": {"hashtags": []}, "in_reply_to_status_id_str": "1445078208190291968"},
]  # fmt: skip
REVIEWS = [
    {"reviewerID": "A1", "asin": "0000013714", "summary": "Tasty", "reviewText": 'A 5" loaf', "helpful": [0, 0]},
    {"reviewerID": "A2", "asin": "B000123", "summary": "Good ball", "style": {"Size:": " 5"}},
]
NEW_REVIEWS = [
    {
        "title": "Tasty",
        "text": "A loaf",
        "images": [{"large_image_url": "x"}],
        "parent_asin": "0000013714",
        "user_id": "A1",
    },
    {"title": "Ball", "text": "Round", "images": [], "parent_asin": "B000123", "user_id": "A2"},
]
PAPERS = [
    {"id": "0704.0010", "title": "On rye\n  bread", "abstract": "  We bake.\n", "categories": "q-bio.QM physics.bio-ph",
     "versions": [{"version": "v1"}], "authors_parsed": [["Smith", "J.", ""], ["Li", "Wei", ""]]},
    {"id": "hep-th/9901001", "title": "Goals", "abstract": "We score.", "categories": "hep-th",
     "versions": [{"version": "v1"}], "authors_parsed": [["Smith", "J.", ""]]},
]  # fmt: skip


def lines(records, write=json.dumps):
    return "".join(f"{write(record)}\n" for record in records)


def page(tweets):
    return {"data": tweets, "includes": {"users": [{"id": "12"}]}, "errors": [{"title": "x"}], "meta": {}}


ERRORS = {"errors": [{"value": "20", "title": "Not Found Error"}]}
GITHUB = {"doc": ["ann/rye", "null/goal"], "owner_login": ["ann", "null"], "topics": ["baking", "food"]}
TWITTER = {"doc": [tweet["id"] for tweet in TWEETS], "outside": []}
AMAZON = {"doc": ["0", "1"], "asin": ["0000013714", "B000123"]}
CASES = [
    ("repos.json", json.dumps(REPOS), GITHUB),
    ("repos.json", json.dumps(REPOS[:1]) + json.dumps(REPOS[1:]) + "[]", GITHUB),
    ("repos.json", lines({"total_count": 2, "items": [repo]} for repo in REPOS), GITHUB),
    ("repos.json", json.dumps([[repo] for repo in REPOS]), GITHUB),
    ("tweets.jsonl", lines([page(TWEETS)]), TWITTER | {"entities_hashtags_tag": ["rye"]}),
    ("tweets.jsonl", lines([page(TWEETS[:1]), page(TWEETS[1:]), {"meta": {"result_count": 0}}]), TWITTER),
    ("tweets.jsonl", lines([ERRORS, page(TWEETS[:1]), ERRORS | {"meta": {}}, page(TWEETS[1:])]), TWITTER),
    ("tweets.jsonl", lines([TWEETS[0], ERRORS, TWEETS[1]]), TWITTER),
    ("tweets.jsonl", lines(TWEETS), TWITTER),
    ("statuses.json", json.dumps({"statuses": STATUSES, "search_metadata": {}}), TWITTER),
    ("statuses.json", lines(STATUSES), {"user_screen_name": ["NA", "bo"]}),
    ("reviews.json.gz", lines(REVIEWS), AMAZON),
    ("reviews.json.gz", lines(REVIEWS, repr), AMAZON),
    ("Books.jsonl.gz", lines(NEW_REVIEWS), {"parent_asin": AMAZON["asin"]}),
    (
        "arxiv-metadata-oai-snapshot.json",
        lines(PAPERS),
        {
            "doc": ["0704.0010", "hep-th/9901001"],
            "authors_parsed": ["Li Wei", "Smith J."],
            "categories": ["hep-th", "physics.bio-ph", "q-bio.QM"],
        },
    ),
]


def documented_columns(name):
    text = (ROOT / "docs" / "guide" / "exports.md").read_text(encoding="utf-8").replace("\\\n", "")
    words = shlex.split(re.search(rf"hetnet classify {re.escape(name)} (.*) --labels", text)[1])
    columns = {"text": [], "metadata": []}
    for option, value in zip(words[::2], words[1::2], strict=True):
        columns[option[2:]] = [*columns[option[2:]], value] if option[2:] in columns else value
    return columns


@pytest.mark.parametrize(("name", "content", "nodes"), CASES, ids=[case[0] for case in CASES])
def test_exports_load_with_column_options_alone(tmp_path, name, content, nodes):
    (tmp_path / name).write_bytes(gzip.compress(content.encode()) if name.endswith(".gz") else content.encode())
    graph = hetnet.read(tmp_path / name, labels="food,sport", **documented_columns(name))
    assert {kind: list(graph[kind].name) for kind in nodes} == nodes
    assert graph.num_docs == 2
    assert all(graph["doc"].text)
    assert not graph.schema.links or graph["doc", "links", "doc"].edge_index.tolist() == [[1], [0]]


@pytest.mark.parametrize("name", ["tweets.json", "tweets.jsonl"])
def test_a_page_of_errors_is_passed_over_with_a_notice(tmp_path, caplog, name):
    (tmp_path / name).write_text(lines([ERRORS]))
    assert len(hetnet.read_table(tmp_path / name)) == 0
    assert "with errors and no records" in caplog.text


def test_a_record_with_a_list_called_items_is_no_page(tmp_path):
    (tmp_path / "orders.jsonl").write_text(lines({"note": note, "items": [{"sku": 1}, {"sku": 2}]} for note in "ab"))
    assert hetnet.read(tmp_path / "orders.jsonl", text="note", labels="x,y").num_docs == 2
