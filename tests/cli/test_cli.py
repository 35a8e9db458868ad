import csv
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import COLUMNS, EXAMPLE

import hetnet

DOCS, CLASSES = EXAMPLE / "repos.csv", EXAMPLE / "labels.json"
OPTIONS = shlex.split("--id id --text name --text description --global owner --local topics")


@pytest.mark.parametrize("out", ["out.csv", "out.tsv", "out.json", "out.jsonl", "out.jsonl.gz", "new/out.parquet"])
def test_classify_and_evaluate_say_what_python_says(cli, out):
    run = cli("classify", DOCS, "--labels", CLASSES, *OPTIONS, "--keep", "language", "--out", out)
    assert run.status == 0
    assert "computer vision" in run.out
    graph = hetnet.read(DOCS, labels=CLASSES, **COLUMNS)
    predictions = hetnet.Auto().fit(graph).predict(graph)
    table = hetnet.read_table(out)
    assert list(table.columns) == ["id", "label", "name", "labels", "confidence", "top", "source", "language"]
    assert list(table.label) == list(predictions.to_frame().label)
    expected = dict(hetnet.evaluate(predictions, EXAMPLE / "gold.csv"))
    scores = json.loads(cli("evaluate", out, EXAMPLE / "gold.csv", "--labels", CLASSES, "--json").out)
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
    assert f"{100 * expected['macro_f1']:.1f}" in cli("evaluate", out, EXAMPLE / "gold.csv").out


def test_predict_with_a_saved_model(cli, new_repos):
    Path("recipe.toml").write_text("rounds = 2\nneighbours = 3\n")
    options = [*OPTIONS, "--recipe", "recipe.toml", "--set", "rounds=4", "--seed", 5, "--save", "model"]
    assert cli("classify", DOCS, "--labels", CLASSES, *options, "--out", "out.csv", "-q").out == ""
    model = hetnet.load("model")
    assert (model.rounds, model.neighbours, model.seed) == (4, 3, 5)
    assert cli("predict", "model", EXAMPLE / "new.csv", "--keep", "name", "--out", "new.jsonl").status == 0
    table = hetnet.read_table("new.jsonl")
    assert list(table.input_name) == list(new_repos.name)
    assert list(table.label) == list(model.predict(new_repos).to_frame().label)
    assert table.label.nunique() >= 10


def test_other_class_names_encode_no_document_again(cli, cold_cache):
    logs = [cli("classify", DOCS, *OPTIONS, "--labels", names, "--out", "out.csv").err for names in ("a,b", "c,d")]
    assert "Encoded 300 new" in logs[0]
    assert "Encoded 0 new" in logs[1]


def test_users_text_stays_text(cli):
    Path("docs.csv").write_text("id,text\n=1+1,@SUM(A1) football final\n-5,lentil soup\n")
    Path("gold.csv").write_text("id,label\n=1+1,[red]sport\n-5,+food\n")
    run = cli(
        "classify", "docs.csv", "--id", "id", "--keep", "text", "--labels", "[red]sport,+food", "--out", "out.csv"
    )
    assert "[red]sport" in run.out
    _, first, second = csv.reader(Path("out.csv").read_text().splitlines())
    assert (first[0], first[-1], second[:2]) == ("'=1+1", "'@SUM(A1) football final", ["-5", "'+food"])
    scores = json.loads(cli("evaluate", "out.csv", "gold.csv", "--json").out)
    assert (scores["documents"], scores["accuracy"]) == (2, 1)


def test_the_command_that_inspect_offers_runs(cli):
    command = shlex.split(cli("inspect", DOCS).out.splitlines()[-1])
    assert "--id id --text name --text description --metadata owner --metadata topics" in shlex.join(command)
    assert cli(*command[1:]).status == 0


def test_inspect_tells_the_columns_apart():
    rows = [
        {
            "tweet_id": f"t{row}",
            "message": f"the flight number {row} was late again today",
            "user": {"name": f"Ann Lee {row % 5}"},
            "tags": [f"a{row % 3}", "b"],
            "reply_to": f"t{row - 1}" if row % 2 else None,
            "label": f"c{row % 2}",
            "url": f"https://example.org/{row}",
        }
        for row in range(40)
    ]
    found = hetnet.inspect(rows)
    assert list(found.columns.use) == ["id", "text", "global", "local", "links", "gold labels", "unused"]
    assert found.graph.loc["tags"].tolist() == [4, 80]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("docs.csv --text body", "'body'"),
        ("docs.csv --id user", "duplicate ids: 'ann'"),
        ("docs.csv --id id --examples examples.csv", "'sprot'"),
        ("docs.csv --labels cycle.json", "cycle"),
        ("docs.csv --labels food", "two classes"),
        ("empty.csv", "no documents in empty.csv"),
        ("absent.csv", "absent.csv"),
        ("docs.csv --method magic", "'auto'"),
        ("docs.csv --set round=3", "Did you mean 'rounds'"),
        ("docs.csv --set rounds=-1", "whole number"),
        ("docs.csv --set precision=half", "'float16'"),
        ("docs.csv --recipe docs.csv", "TOML"),
        ("docs.csv --device cuda:99", "cuda:99"),
        ("docs.csv --encoder ./no/such/folder", "./no/such/folder"),
        ("docs.csv --encoder .", "in the encoder's folder"),
        ("docs.csv --encoder . --out sub/out.csv", "Can't load the encoder"),
        ("docs.csv --global user --local user", "Choose one"),
        ("docs.csv --save .", "other files"),
        ("docs.csv --out docs.csv", "also an input"),
        ("docs.csv --out out.pdf", ".parquet"),
        ("docs.csv --out docs.csv/out.csv", "not a folder"),
    ],
)
def test_bad_input_exits_2_and_changes_nothing(cli, tmp_path, words, message):
    files = {
        "docs.csv": "id,text,user\na,goal,ann\nb,soup,ann\n",
        "empty.csv": "id,text\n",
        "examples.csv": "id,label\na,sprot\n",
        "cycle.json": '[{"id": "a", "parents": ["b"]}, {"id": "b", "parents": ["a"]}]',
        "out.csv": "earlier results",
    }
    for name, content in files.items():
        Path(name).write_text(content)
    usual = [f"{option}={value}" for option, value in (("--labels", "sport,food"), ("--out", "out.csv"))]
    run = cli("classify", *words.split(), *(word for word in usual if word.split("=")[0] not in words.split()))
    assert run.status == 2
    (error,) = run.err.rpartition("Running on")[2].splitlines()["Running on" in run.err :]
    assert message in error
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == files


def test_a_model_that_cannot_be_downloaded(tmp_path):
    command = ["classify", DOCS, *OPTIONS, "--labels", "a,b", "--out", tmp_path / "out.csv"]
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "hub")}
    run = subprocess.run([sys.executable, "-m", "hetnet", *command], env=offline, capture_output=True, text=True)
    assert run.returncode == 2
    assert "all-MiniLM-L6-v2" in run.stderr
    assert "Traceback" not in run.stderr
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize(
    ("words", "unwanted"),
    [(["--help"], "numpy"), (["inspect", DOCS], "torch"), (["classify", DOCS, "--out", "out.csv"], "torch")],
)
def test_help_and_errors_do_not_wait_for_heavy_imports(words, unwanted):
    run = subprocess.run([sys.executable, "-X", "importtime", "-m", "hetnet", *words], capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "hetnet.cli.main" in imported
    assert unwanted not in imported


def test_classify_spares_the_slow_imports_and_leaves_them_usable(tmp_path):
    (tmp_path / "docs.txt").write_text("The rye loaf is in the oven\nThey scored in the last minute\n")
    program = """
import contextlib, sys
from hetnet.cli.main import main
with contextlib.suppress(SystemExit):
    main()
assert not {"transformers", "sentence_transformers", "torch._dynamo", "torch_geometric.nn"} & sys.modules.keys()
import torch, torch_geometric
assert torch_geometric.is_torch_instance(torch_geometric.nn.GCNConv(1, 1), torch.nn.Module)
assert torch_geometric.nn is sys.modules["torch_geometric.nn"]
"""
    hetnet.SentenceEncoder()  # which downloads it
    words = ["classify", "docs.txt", "--labels", "food,sport", "--out", "out.csv"]
    run = subprocess.run([sys.executable, "-c", program, *words], cwd=tmp_path, capture_output=True, text=True)
    assert not run.returncode, run.stderr
    assert list(hetnet.read_table(tmp_path / "out.csv").label) == ["food", "sport"]


@pytest.fixture
def pets(tmp_path):
    (tmp_path / "docs.csv").write_text("id,text\na,A purring kitten\nb,A barking puppy\nc,Cats nap\nd,Dogs dig\n")
    for name, row in (("one", "a,cat"), ("two", "b,dog"), ("three", "c,cat"), ("gold", "a,cat\nb,dog\nc,dog\nd,dog")):
        (tmp_path / f"{name}.csv").write_text(f"id,label\n{row}\n")
    return ["classify", "docs.csv", "--id", "id", "--labels", "cat,dog", "--out", "out.csv"]


def test_every_file_of_examples_counts_and_the_output_says_which_rows_they_are(cli, pets, tmp_path):
    def sources():
        return list(hetnet.read_table(tmp_path / "out.csv").source)

    run = cli(*pets, "--examples", "one.csv", "--examples", "two.csv", "--save", "model")
    assert sources() == ["example", "example", "model", "model"]
    assert "cat" in run.err and "Running on" in run.err
    scores = json.loads(cli("evaluate", "out.csv", "gold.csv", "--json").out)
    assert (scores["documents"], scores["accuracy"]) == (2, 0.5)
    cli(*pets, "--save", "model")
    assert cli("update", "model", "--examples", "one.csv", "--examples", "three.csv", "--out", "out.csv").status == 0
    assert sources() == ["example", "model", "example", "model"]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--labels", "bird,fish"], "--labels is given 2 times"),
        (["--out=other.csv"], "--out is given 2 times"),
        (["--seed", "1", "--set", "seed=2"], "disagree"),
        (["--set", "rounds=1", "--set", "rounds=2"], "Keep one"),
        (["--metadata", "text", "--separator", "text=;", "--separator", "text=none"], "Keep one"),
        (["--save", "s3://bucket/model"], "address"),
        (["--report", "gs://bucket/report.html"], "address"),
    ],
)
def test_no_option_is_dropped_or_misread(cli, pets, tmp_path, more, message):
    before, run = set(tmp_path.iterdir()), cli(*pets, *more)
    assert (run.status, set(tmp_path.iterdir())) == (2, before)
    assert message in run.err


def test_the_encoding_and_a_separator_can_be_stated(cli, tmp_path):
    (tmp_path / "docs.csv").write_bytes("text,by\nPóźny gol,Ann and Bo\nChleb żytni,Bo\n".encode("cp1250"))
    words = ["docs.csv", "--keep", "text", "--out", "out.csv"]
    assert "--encoding" in cli("classify", *words, "--labels", "sport,food").err
    words += ["--encoding", "cp1250"]
    cli("classify", *words, "--labels", "sport,food", "--metadata", "by", "--separator", "by= and ", "--save", "m")
    assert list(hetnet.load(tmp_path / "m").step(hetnet.ops.Remember).edges("by")[1]) == ["Ann", "Bo"]
    (tmp_path / "out.csv").unlink()
    assert cli("predict", "m", *words).status == 0
    assert hetnet.read_table(tmp_path / "out.csv").text[0] == "Późny gol"
    (tmp_path / "docs.csv").write_text("text,by\n")
    assert cli("predict", "m", *words).status == 0
    assert (tmp_path / "out.csv").read_text() == "id,label,name,labels,confidence,top,source,text\n"
