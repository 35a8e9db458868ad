"""From documents without classes to a labels file, and from that file to labels."""

import copy
import itertools
import re

import numpy as np
import pandas as pd
import pytest
import yaml

import hetnet
from hetnet import plot

TOPICS = {
    "bread": ("{} bread {}", ["Rye", "Wheat", "Sourdough", "Fresh"], ["recipe", "baked at home", "loaf", "dough"]),
    "football": ("{} football {}", ["Club", "League", "Cup", "School"], ["match", "goal", "referee", "striker"]),
    "NASA": ("{} NASA {}", ["New", "Next", "Latest", "Big"], ["rocket", "orbit", "launch", "astronaut"]),
    "tax": ("{} tax {}", ["Income", "Yearly", "Late", "Company"], ["return", "refund", "form", "deduction"]),
}
ROWS = [
    {"text": form.format(*words), "gold": topic, "desk": f"desk {number % 2}"}
    for topic, (form, *parts) in TOPICS.items()
    for number, words in enumerate(itertools.product(*parts))
]
DOCS = pd.DataFrame(ROWS)


@pytest.fixture(scope="module")
def graph():
    return hetnet.read(DOCS, metadata="desk")


@pytest.fixture(scope="module")
def found(graph):
    return hetnet.discover(graph)


def classes_by_topic(labels, docs=DOCS):
    """The set of classes that each topic's documents get."""
    graph = hetnet.read(docs, labels=labels)
    return hetnet.Auto().fit(graph).predict(graph).to_frame().label.groupby(docs.gold).agg(set).to_dict()


def topic_of(name):
    (topic,) = (topic for topic in TOPICS if topic in name)
    return topic


def test_the_classes_are_named_after_their_documents(found, graph):
    table = found.to_frame()
    assert sorted(map(topic_of, table.name)) == sorted(TOPICS)
    assert table["size"].tolist() == [16] * 4 and table.new.all()
    for label in found.taxonomy.labels:
        own = DOCS.text[DOCS.gold == topic_of(label.name)]
        assert len(set(label.documents)) == 5 and set(label.documents) <= set(own)
        assert len(label.keywords) > 4 and all(own.str.contains(word, case=False).any() for word in label.keywords)
        assert label.keywords[0] in label.description
    assert not graph.taxonomy and "x" not in graph["doc"]


@pytest.mark.parametrize("suffix", ["yaml", "json", "csv"])
def test_the_file_gives_the_classes_back_and_is_never_replaced(found, tmp_path, suffix, caplog):
    found.write(path := tmp_path / f"labels.{suffix}")
    assert classes_by_topic(path) == {topic_of(id): {id} for id in found.new}
    assert hetnet.read_labels(path).labels == found.taxonomy.labels
    assert not [record for record in caplog.records if record.levelname == "WARNING"]
    path.write_text("mine")
    with pytest.raises(hetnet.InputError, match="may hold your edits"):
        found.write(path)
    assert path.read_text() == "mine"


def test_classes_can_be_renamed_merged_and_deleted_in_the_file(found, tmp_path):
    found.write(path := tmp_path / "labels.yaml")
    records = {topic_of(record["name"]): record for record in yaml.safe_load(path.read_text())}
    records["tax"]["name"] = "queue B"
    records["bread"] |= {field: records["bread"][field] + records["NASA"][field] for field in ("keywords", "documents")}
    records["bread"]["name"] = "bread and space"
    path.write_text(yaml.dump([records["tax"], records["bread"]]))
    said = classes_by_topic(path, DOCS[DOCS.gold != "football"].reset_index(drop=True))
    assert said == {"tax": {"queue B"}, "bread": {"bread and space"}, "NASA": {"bread and space"}}


def test_only_missing_classes_are_added():
    given = [{"name": "soccer", "description": "Mine"}, {"name": "baking"}, {"name": "other"}]
    more = hetnet.discover(hetnet.read(DOCS, labels=given, examples={0: "baking"}))
    assert sorted(map(topic_of, more.new)) == ["NASA", "tax"]
    assert more.taxonomy.labels[:3] == hetnet.read_labels(given).labels
    assert more.sizes == {"soccer": 16, "baking": 16, "other": 0, **dict.fromkeys(more.new, 16)}
    assert hetnet.discover(hetnet.read(DOCS, labels=more.taxonomy)).new == []
    assert len(hetnet.discover(hetnet.read(DOCS, labels=given), classes=1).new) == 1


def test_a_split_class_gets_children_and_its_file_survives_renaming(tmp_path):
    graph = hetnet.read(DOCS, labels=["food and sport", "space", "taxes"], examples={63: "taxes"})
    split = hetnet.discover(graph, split="Food and Sport")
    assert sorted(map(topic_of, split.new)) == ["bread", "football"]
    assert split.sizes == {"food and sport": 32, **dict.fromkeys([*split.new, "space", "taxes"], 16)}
    split.write(path := tmp_path / "labels.yaml")
    assert hetnet.read_labels(path).labels == split.taxonomy.labels
    path.write_text(path.read_text().replace("food and sport", "leisure", 1))
    assert hetnet.read_labels(path).ids[1:3] == [id.replace("food and sport", "leisure") for id in split.new]
    with pytest.raises(hetnet.InputError, match="Split one of those"):
        hetnet.discover(hetnet.read(DOCS, labels=path), split="leisure")


def test_a_tree_has_two_levels_with_distinct_names(graph):
    tree = hetnet.discover(graph, classes=8, tree=True)
    taxonomy, sizes = tree.taxonomy, tree.sizes
    assert (taxonomy.depth, len(taxonomy.leaves)) == (2, 8)
    assert len({label.name.casefold() for label in taxonomy.labels}) == len(taxonomy)
    for parent in {parent for label in taxonomy.labels for parent in label.parents}:
        children = [label.id for label in taxonomy.labels if parent in label.parents]
        assert len(children) > 1 and sizes[parent] == sum(map(sizes.get, children))


def test_a_teacher_names_the_classes_unless_it_fails_or_repeats_itself(graph, found):
    asked = []

    def teacher(request):
        asked.append(request)
        names = {"bread": "Daily > life", "tax": "daily life", "NASA": "Space", "football": ""}
        return {"name": names[topic_of(request["documents"][0])], "description": "Written by the teacher."}

    labels = hetnet.discover(graph, teacher=teacher).taxonomy.labels
    changed = [new for new, old in zip(labels, found.taxonomy.labels, strict=True) if new != old]
    assert sorted(label.id.lower() for label in changed) == ["daily life", "space"]
    assert {label.description for label in changed} == {"Written by the teacher."}
    assert {len(request["siblings"]) for request in asked} == {3}


def test_documents_without_a_common_word_still_get_a_name():
    pets, fees = ["kitten", "puppy", "hamster"], ["invoice", "refund", "payment"]
    names = hetnet.discover(hetnet.read([*pets, *fees]), classes=2).new
    assert sorted(set(name.split(" and ")) <= set(words) for name in names for words in (pets, fees)) == [0, 0, 1, 1]


def test_own_vectors_decide_the_clusters():
    side = DOCS.gold.isin(["bread", "NASA"]).to_numpy(int)
    vectors = 9 * np.eye(16)[side] + np.random.default_rng(0).normal(size=(len(DOCS), 16))
    own = hetnet.discover(hetnet.read(DOCS, vectors=vectors), classes=2)
    assert sorted(sorted(re.findall("|".join(TOPICS), name)) for name in own.new) == [
        ["NASA", "bread"],
        ["football", "tax"],
    ]


def test_the_map_and_the_queries_take_a_graph_without_classes(graph, found):
    assert {*found.new} <= {trace.name for trace in plot.map(graph).data}
    assert hetnet.nearest(graph, "document", to="a trip to the moon").text.str.contains("NASA").all()
    assert hetnet.profile(graph, "desk", "desk 0").documents.to_dict() == dict.fromkeys(found.new, 8)
    assert hetnet.crosstab(graph, "desk").shape == (2, 4)
    assert plot.neighbourhood(graph, "word", "rye").data and plot.schema(graph).data and graph._repr_html_()
    edited = copy.copy(graph)
    hetnet.crosstab(edited, "desk")
    edited["doc"].text = np.array([text.replace("NASA", "ESA") for text in DOCS.text], object)
    assert "ESA" in "".join(hetnet.crosstab(edited, "desk").columns)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda graph: hetnet.Auto().fit(graph), "no classes.*--labels"),
        (lambda graph: hetnet.compare(graph, DOCS.gold), "no classes"),
        (lambda graph: hetnet.read(DOCS, weak_labels={0: "bread"}), "no classes"),
        (lambda graph: hetnet.discover(DOCS), "takes a graph"),
        (lambda graph: hetnet.discover(graph, classes=1), "whole number from 2"),
        (lambda graph: hetnet.discover(graph, classes=40), "at least 80 documents"),
        (lambda graph: hetnet.discover(graph, split="bread"), "no classes"),
        (lambda graph: hetnet.discover(graph, teacher="gpt"), "kind of teacher"),
        (lambda graph: hetnet.discover(hetnet.read(["Rye bread"] * 30)), "all alike"),
        (lambda graph: hetnet.discover(hetnet.read(DOCS[["desk"]].assign(text=""))), "no text"),
    ],
)
def test_bad_input(graph, call, message):
    with pytest.raises(hetnet.InputError, match=message):
        call(graph)


def test_the_command_writes_what_classify_reads(cli, tmp_path):
    DOCS.to_csv(tmp_path / "docs.csv", index=False)
    first = cli("discover", "docs.csv", "--metadata", "desk", "--out", "labels.yaml")
    assert first.status == 0 and "NASA" in first.out
    written = (tmp_path / "labels.yaml").read_text()
    assert cli("classify", "docs.csv", "--labels", "labels.yaml", "--out", "out.csv", "-q").err == ""
    sizes = {record["name"]: record["size"] for record in yaml.safe_load(written)}
    assert pd.read_csv(tmp_path / "out.csv").label.value_counts().to_dict() == sizes
    again = cli("discover", "docs.csv", "--labels", "labels.yaml", "--out", "labels.yaml")
    assert again.status == 2 and (tmp_path / "labels.yaml").read_text() == written
    assert "No class is missing" in cli("discover", "docs.csv", "--labels", "labels.yaml", "--out", "same.yaml").out
    assert cli("discover", "docs.csv", "--labels", "baking", "--out", "more.yaml").status == 0
    assert sorted(map(topic_of, hetnet.read_labels(tmp_path / "more.yaml").ids[2:])) == ["NASA", "football", "tax"]
    assert "--labels" in cli("discover", "docs.csv", "--split", "bread", "--out", "split.yaml").err
