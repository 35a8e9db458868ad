"""Graph files, a column as the target, and the commands on both."""

import shutil

import numpy as np
import pandas as pd
import pytest
import yaml
from conftest import EXAMPLE, ROOT

import hetnet

PAPERS = ROOT / "datasets" / "papers"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(PAPERS, tmp_path / "papers")


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def read(folder, **options):
    return hetnet.read(folder / "graph.yaml", **{"target": "author", "labels": "a,b"} | options)


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("writes.csv", ",p002", ",p999", r"Row \d of .*writes.csv names the paper 'p999', which .*papers.csv lacks"),
        ("authors.csv", "a03,", "a01,", r"Row 3 of .*authors.csv has the duplicate id 'a01', which row 1"),
        ("authors.csv", "a03,", ",", r"Row 3 of .*authors.csv has no id"),
        ("graph.yaml", "text: title", "text: titel", r"In .*papers.csv: There is no column 'titel'.*'title'"),
        ("graph.yaml", "author_id, paper_id", "autor_id, paper_id", r"In .*writes.csv: There is no column 'autor_id'"),
        ("graph.yaml", "author_id, paper_id", "paper_id, author_id", "Put the column of `from` first"),
        ("graph.yaml", "author_id, paper_id", "author_id", "Which columns of .*writes.csv"),
        ("graph.yaml", "to: paper", "to: papers", "entry 1 of `edges` is 'papers'.*Did you mean 'paper'"),
        ("graph.yaml", "metadata:", "metdata:", "'paper' has the unknown key 'metdata'. Did you mean 'metadata'"),
        ("graph.yaml", "name: appears_in", "weight: title", r"Row 1 of .*papers.csv has the weight"),
        ("graph.yaml", "metadata: [year]", "vectors: title", r"papers.csv: Row 1 has .* in 'title'. Give numbers"),
        ("graph.yaml", "venues.csv", "gone.csv", "gone.csv"),
        ("graph.yaml", "nodes:", "nodes: [", "isn't valid YAML"),
    ],
)
def test_mistakes_are_named(folder, file, old, new, message):
    edit(folder / file, old, new)
    with pytest.raises(hetnet.InputError, match=message):
        read(folder)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "autor"}, "Did you mean 'author'"),
        ({"target": None}, "Which node type is to be labelled"),
        ({"text": "title"}, "Move `text`"),
        ({"sample": 5}, "`sample`"),
    ],
)
def test_options_that_do_not_fit(options, message):
    with pytest.raises(hetnet.InputError, match=message):
        read(PAPERS, **options)


def test_a_duplicate_edge_counts_once(folder, caplog):
    edit(folder / "writes.csv", "paper_id\n", "paper_id\n" + (folder / "writes.csv").read_text().split("\n")[1] + "\n")
    assert read(folder)["doc"].key.tolist() == read(PAPERS)["doc"].key.tolist()
    assert "Row 2 of" in caplog.text and "duplicate" in caplog.text


@pytest.mark.parametrize("rows", ["", "a01,\n"])
def test_a_table_without_edges_is_named(folder, caplog, rows):
    (folder / "writes.csv").write_text(f"author_id,paper_id\n{rows}")
    read(folder, target="paper")
    assert "writes.csv" in caplog.text and "no edges" in caplog.text


def test_vectors_in_their_three_forms(folder):
    vectors, table = np.arange(16, dtype=np.float32).reshape(8, 2), pd.read_csv(folder / "venues.csv")
    np.save(folder / "v.npy", vectors)
    table.assign(a=vectors[:, 0], b=vectors[:, 1], both=vectors.tolist()).to_csv(folder / "venues.csv", index=False)
    text = (folder / "graph.yaml").read_text()
    for form in ("v.npy", "both", "[a, b]"):
        (folder / "graph.yaml").write_text(text.replace("text: name", f"vectors: {form}"))
        assert np.array_equal(read(folder)["venue"].features, vectors)


def test_a_mere_name_does_not_stand_in_for_the_papers(folder):
    edit(folder / "graph.yaml", "keep: name", "text: name")
    assert read(folder).schema.text == ("name", "paper text")
    assert read(folder, target="paper").schema.text == ("title",)


def test_inspect_proposes_the_graph(cli, folder):
    (folder / "graph.yaml").unlink()
    result = cli("inspect", folder, "--out", "found.yaml")
    assert result.status == 0 and "--target" in result.out
    with open("found.yaml") as file:
        spec = yaml.safe_load(file)
    assert {(edge["from"], edge["to"]) for edge in spec["edges"]} == {("author", "paper"), ("paper", "venue")}
    assert set(spec["nodes"]) == {"author", "paper", "venue"}
    assert hetnet.read("found.yaml", target="author", labels="a,b").sizes()["doc has paper"] == len(
        pd.read_csv(folder / "writes.csv")
    )
    assert cli("inspect", folder, "--out", "found.yaml").status == 2
    assert "paper has venue" in cli("inspect", "found.yaml").out


def test_inspect_tells_small_numbers_apart(tmp_path):
    rng = np.random.default_rng(0)
    pd.DataFrame({"id": range(60), "title": [f"On the matter of thing {n}" for n in range(60)]}).to_parquet(
        tmp_path / "papers.parquet"
    )
    pd.DataFrame({"author_id": range(30)}).to_parquet(tmp_path / "authors.parquet")
    pd.DataFrame({"paper_id": range(60), "author_id": rng.integers(30, size=60)}).to_csv(
        tmp_path / "writes.csv", index=False
    )
    pd.DataFrame(rng.integers(60, size=(99, 3)), columns=["source", "target", "weight"]).to_csv(
        tmp_path / "cites.csv", index=False
    )
    edges = hetnet.inspect(tmp_path).spec["edges"]
    assert [(e["from"], e["to"], e.get("weight")) for e in edges] == [
        ("paper", "paper", "weight"),
        ("paper", "author", None),
    ]


def test_the_commands_on_a_graph_file(cli, folder):
    graph = folder / "graph.yaml"
    given = ["--target", "author", "--labels", folder / "labels.txt"]
    result = cli("classify", graph, *given, "--out", "out.csv", "--save", "model", "--report", "report.html")
    assert result.status == 0 and "author > paper > venue" in result.out
    assert cli("predict", "model", graph, "--out", "again.csv").status == 0
    output = pd.read_csv("out.csv")
    assert output.equals(pd.read_csv("again.csv")) and len(output) == 48
    assert "paper" in cli("explain", "model", graph, "--id", "a01").out
    assert "New documents: 0" in cli("update", "model", graph).out
    result = cli("classify", graph, *given, "--out", folder / "writes.csv")
    assert result.status == 2 and "also an input" in result.err


def test_a_column_as_the_target(cli, repos, new_repos):
    repos = repos.head(60)
    repos.drop(columns="id").to_csv("repos.csv", index=False)
    given = ["--text", "description", "--metadata", "topics", "--labels", EXAMPLE / "labels.json"]
    assert cli("classify", "repos.csv", *given, "--target", "owner", "--out", "out.csv", "--save", "model").status == 0
    assert set(pd.read_csv("out.csv").id) == set(repos.owner)
    assert cli("predict", "model", EXAMPLE / "new.csv", "--out", "new.csv").status == 0
    assert set(pd.read_csv("new.csv").id) == set(new_repos.owner)
    model = hetnet.load("model")
    assert model.update(new_repos).added == len({*new_repos.owner} - {*repos.owner})
    assert model.graph_["doc", "has", "document"].num_edges == len(repos) + len(new_repos)


def test_ids_that_could_be_either_are_refused():
    table = pd.DataFrame({"id": [1, 2, 3], "text": ["a b c d"] * 3, "user": [2, 2, 3]})
    with pytest.raises(hetnet.InputError, match="column 'type'"):
        hetnet.read(table, id="id", target="user", labels="x,y", examples={2: "x"})
    graph = hetnet.read(table, id="id", target="user", labels="x,y", examples=pd.DataFrame({"user": [2], "label": "x"}))
    assert graph["doc", "labelled", "label"].edge_index.tolist() == [[0], [0]]
