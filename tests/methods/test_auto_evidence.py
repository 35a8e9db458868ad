"""That Auto weighs each source of evidence by what the corpus shows, and isn't confidently wrong."""

from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import COLUMNS, EXAMPLE
from planted import CLASSES, accuracy, planted, planted_graph

import hetnet
from hetnet import ops
from hetnet.ops.constants import FITTED
from hetnet.ops.utils.examples import typicality
from hetnet.ops.utils.sentence_encoder import are_qualities
from hetnet.text.boilerplate import shared_runs, without
from hetnet.text.class_names import are_codes, means_other, negations, ratings

LABELS = EXAMPLE / "labels.json"
GOLD = hetnet.read_table(EXAMPLE / "gold.csv").label
NAMES = {"nlp": "natural language processing", "frontend": "frontend web development", "cryptography": "cryptography"}
NOTICE = " -- Posted through the internal tracker. Do not reply to this automatic message."


@pytest.fixture(scope="module")
def texts(repos):
    chosen = GOLD.isin(list(NAMES))
    return list(repos.description[chosen]), GOLD[chosen].map(NAMES).to_numpy()


def output(docs, labels=None):
    graph = hetnet.read(docs, labels=labels or list(NAMES.values()))
    return hetnet.Auto().fit(graph).predict(graph).to_frame()


def test_there_are_few_constants_and_a_model_saves_each(tmp_path):
    changed = {
        name: round(1.01 * value + number / 1e4, 6) for number, (name, value) in enumerate(asdict(FITTED).items())
    }
    hetnet.Auto(encoder=None, constants=changed).fit(planted_graph(*planted(0, size=80))).save(tmp_path)
    saved = repr(hetnet.load(tmp_path).steps_)
    assert len(changed) <= 25
    assert [name for name, value in changed.items() if f"={value}" not in saved] == []
    with pytest.raises(hetnet.InputError, match="Did you mean 'sharpness'"):
        hetnet.Auto(constants={"sharpnes": 1}).check_params()


def test_nothing_depends_on_how_close_together_the_vectors_lie():
    frame, vectors = planted(0, size=1000)
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    wide, narrow = (planted_graph(frame, x) for x in (unit, np.pad(unit, ((0, 0), (0, 1)), constant_values=4)))
    first, second = (hetnet.Auto().fit(graph).predict(graph) for graph in (wide, narrow))
    assert (first.label == second.label).float().mean() > 0.97
    assert (first.confidence - second.confidence).abs().mean() < 0.03


@pytest.mark.parametrize("noise", [0, 0.02])
def test_copies_count_once(noise, device):
    frame, vectors = planted(0, signal=2.5)
    copies = vectors[100] + noise * np.random.default_rng(0).normal(size=(300, 16))
    more = pd.concat([frame, pd.DataFrame({"id": [f"copy{n}" for n in range(300)]})], ignore_index=True)
    graphs = planted_graph(frame, vectors), planted_graph(more[["id", "gold"]], np.vstack([vectors, copies]))
    plain, flooded = (hetnet.Auto(device=device).fit(graph) for graph in graphs)
    assert flooded.graph_["doc"].copies[[100, 899]].tolist() == [301, 301]
    assert (plain.results_["label"] == flooded.results_["label"][:600]).float().mean() > 0.95
    torch.testing.assert_close(*(m.step(ops.SelfTrain).shares_ for m in (plain, flooded)), atol=0.04, rtol=0)


@pytest.mark.parametrize("form", ["{}" + NOTICE, "<html><body><p>{}</p></body></html>", "Dear support team, {}"])
def test_what_all_texts_share_counts_for_nothing(texts, form, tmp_path):
    dressed = [form.format(text) for text in texts[0]]
    model = hetnet.Auto().fit(hetnet.read(dressed, labels=list(NAMES.values())))
    assert (model.predict(dressed).to_frame().label == output(texts[0]).label).mean() > 0.97
    model.save(tmp_path)
    new = hetnet.load(tmp_path).predict([form.format("Signs keys"), "Signs keys"])
    torch.testing.assert_close(new.score[0], new.score[1], atol=0.02, rtol=0)


def test_shared_content_is_not_taken_for_boilerplate(texts):
    assert shared_runs([f"The disk of the build server is nearly full: {n}" for n in range(50)]) == []
    assert shared_runs([text + NOTICE for text in texts[0][:5]] * 10) == []
    shared = set(shared_runs([text + NOTICE for text in texts[0]]))
    assert without("Do not reply\nto me" + NOTICE, shared) == "Do not reply\nto me"


def test_texts_that_say_nothing_get_little_confidence(texts):
    frame = output([*texts[0], *["n.a.", "[removed]", "No idea", "???"] * 10, "cipher"])
    assert frame.confidence[len(texts[0]) : -1].max() < 0.45
    assert frame.confidence[: len(texts[0])].mean() > 0.8
    assert frame.label.iloc[-1] == "cryptography" and frame.confidence.iloc[-1] > 0.7


def test_classes_that_have_nothing_to_do_with_the_corpus_get_little_confidence(texts):
    assert output(texts[0], ["horse riding", "dental care", "volcanoes"]).confidence.mean() < 0.5


@pytest.mark.parametrize("rest", ["not cryptography", "Non-Cryptography", "Other", "everything else"])
def test_a_negation_takes_what_the_name_leaves(texts, rest):
    said, inside = output(texts[0], ["cryptography", rest]).label == "cryptography", texts[1] == "cryptography"
    assert (said[inside].mean() + (~said[~inside]).mean()) / 2 > 0.8


def test_names_as_people_write_them():
    phrases = [hetnet.Label(name, name).phrase for name in ("LateFlight", "HTTPServer", "DVDs", "iPhone", "eBay fees")]
    assert phrases == ["Late Flight", "HTTP Server", "DVDs", "iPhone", "eBay fees"]
    assert negations(["sports", "not sport", "nonfiction", "notebooks", "no refund"]) == [False, True, *[False] * 3]
    assert [means_other(name) for name in ("Misc.", "None of the above", "other planets")] == [True, True, False]
    assert ratings(["Two stars", "one star", "3.5 stars", "★★★★★"]) == [2, 1, 3.5, 5]
    assert ratings(["1-2 stars", "3 out of 5", "4 or 5 stars"]) == [1.5, 3, 4.5]
    assert ratings(["Windows 10", "Windows 11"]) is ratings(["5 stars", "spam"]) is None
    assert are_codes(["class 1", "class 2"]) and not are_codes(["rating 1", "rating 2"])


@pytest.mark.parametrize(
    ("names", "qualities"),
    [("awful,lovely", True), ("1/5,3/5,5/5", True), ("joy,anger,other", True), ("food,sport", False), ("0,1", False)],
)
def test_qualities_are_told_from_topics(names, qualities):
    assert are_qualities(hetnet.read(["text"], labels=names.split(",")), hetnet.SentenceEncoder()) is qualities


def test_qualities_get_another_encoder_which_updates_keep(tiny, monkeypatch, caplog, tmp_path):
    monkeypatch.setattr("hetnet.methods.auto.LARGE_ENCODER", str(tiny))
    hetnet.Auto().fit(hetnet.read(["Lovely soup", "Cold and late"], labels="good,bad")).save(tmp_path)
    assert "qualities and not topics" in caplog.text
    model = hetnet.load(tmp_path)
    assert model.update(["A fine loaf"]).added == 1
    assert model.step(ops.Encode).source_ == model.step(ops.EncodeForeign).source_ == str(tiny)


def test_the_steps_of_a_scale_lie_on_a_line():
    graph = ops.Encode()(hetnet.read(["text"], labels="3 stars,1 star,5 stars,4 stars"))
    labels = ops.ReadNames()(graph)["label"]
    assert labels.level.tolist() == [0, -1, 1, 0.5]
    assert (labels.x @ labels.x[2]).tolist() == pytest.approx([1, -1, 1, 1], abs=1e-5)


def test_examples_are_a_random_sample_only_if_they_look_like_one():
    frame, vectors = planted(0, size=2000)
    h = ops.Centre()(planted_graph(frame, vectors))["doc"].h
    assert typicality(h, torch.arange(100)) > 0.5
    assert typicality(h, torch.arange(0, 400, 4)) < 0.01


def test_many_examples_of_one_class_cost_the_others_nothing(repos):
    examples = dict.fromkeys(repos.id[GOLD == "nlp"][:20], "nlp")
    graphs = (hetnet.read(repos, labels=LABELS, examples=given, **COLUMNS) for given in (None, examples))
    before, after = ((hetnet.Auto().fit(g).predict(g).to_frame().label == GOLD)[GOLD != "nlp"].mean() for g in graphs)
    assert after > before - 0.01


@pytest.mark.parametrize("candidates", [None, 3])
def test_weak_sources_count_as_far_as_they_are_right(candidates, device):
    frame, vectors = planted(0, size=1500)
    rng = np.random.default_rng(0)
    guesses = {name: rng.choice(CLASSES, len(frame)) for name in ("good", "random")}
    guesses["good"] = np.where(rng.random(len(frame)) < 0.8, frame.gold, guesses["good"])
    sources = {name: pd.DataFrame({"id": frame.id, "label": said, "source": name}) for name, said in guesses.items()}

    def fitted(*names):
        graph = planted_graph(frame, vectors, weak_labels=[sources[name] for name in names] or None)
        model = hetnet.Auto(candidates=candidates, device=device).fit(graph)
        return model, accuracy(model.predict(graph), frame.gold)

    (_, plain), (_, misled), (model, helped) = fitted(), fitted("random"), fitted("good", "random")
    assert misled > plain - 0.01 and helped > 0.85 > plain + 0.1
    found = model.labellers_.set_index("source")
    # Among only three candidates, one of which is always the weak label, that label looks better than it is.
    assert found.accuracy.tolist() == pytest.approx([0.85, 0.25], abs=0.15 if candidates else 0.08)
    assert found.overruled["good"] > 0 and model.results_["confidence"][40:].max() < 1


def test_a_rule_reaches_new_documents():
    frame, vectors = planted(0)
    labels = [
        {"id": name, "rules": [{"outside": [f"book{n}-{m}" for m in range(10)]}]} for n, name in enumerate(CLASSES)
    ]
    graph = hetnet.read(
        frame[:500],
        id="id",
        metadata="outside",
        vectors=vectors[:500],
        labels=labels,
        examples=frame.set_index("id").gold[:8],
    )
    new = hetnet.Auto().fit(graph).predict(frame[500:], vectors=vectors[500:]).to_frame()
    assert (new.label.to_numpy() == frame.gold[500:].to_numpy()).mean() > 0.95
    assert new.source.str.startswith("outside=").mean() > 0.95


def test_multi_label_finds_a_second_topic_where_there_is_one(texts):
    graph = hetnet.read(texts[0], labels=list(NAMES.values()))
    model = hetnet.Auto(multi_label=True).fit(graph)
    both = [
        "Tokenises and translates text under homomorphic encryption",
        "Encrypts sentences with a cipher before a language model parses them",
        "A React component for browsers that signs and encrypts with public keys",
    ]
    expected = [{NAMES[topic], "cryptography"} for topic in ("nlp", "nlp", "frontend")]
    assert list(model.predict(both).to_frame().labels.map(set)) == expected
    assert (model.predict(graph).to_frame().labels.map(len) == 1).mean() > 0.8


def test_the_wording_of_a_large_class_is_no_boilerplate():
    cities = ["Paris", "Rome", "Oslo", "Lima", "Bonn", "Kyiv"]
    paid = [f"Payment failed: the credit card was declined for {n} in the {c} store" for n in "ABCDE" for c in cities]
    frame = output([*paid, *(f"A parcel to {city} is lost in transit" for city in cities)], ["payment", "shipping"])
    assert list(frame.label) == ["payment"] * 30 + ["shipping"] * 6


def test_a_catch_all_leaves_the_rest_to_a_class_that_asks_for_it(texts, caplog):
    graph = hetnet.read([*texts[0], "n/a"], labels=["cryptography", "Other (please specify)"], allow_none=True)
    model = hetnet.Auto().fit(graph)
    said = model.predict(graph).to_frame().label
    assert list(np.flatnonzero(said == "none")) == [len(texts[0])]
    assert said[:-1][texts[1] != "cryptography"].str.startswith("Other").mean() > 0.8
    assert model.flags_.empty


def test_a_parent_can_be_negated():
    graph = ops.Encode()(hetnet.read(["text"], labels=["sport > golf", "sport > polo", "not sport-related"]))
    assert ops.ReadNames()(graph)["label"].x[graph.leaves].any(1).tolist() == [True, True, False]


def test_a_single_word_can_say_something(texts):
    assert output([*texts[0], "Grammar", "Passwords", "Websites"]).confidence[-3:].min() > 0.5


def test_examples_overrule_arbitrary_names(texts):
    gold = pd.Series(texts[1]).map(dict(zip(NAMES.values(), ["apple", "mango", "cherry"], strict=True)))
    graph = hetnet.read(texts[0], examples=gold.groupby(gold).head(4).to_dict())
    assert accuracy(hetnet.Auto().fit(graph).predict(graph), gold) > 0.85


def test_weak_labels_can_define_the_classes(texts):
    gold = pd.Series(texts[1]).map(dict(zip(NAMES.values(), ["Q1", "Q2", "Q3"], strict=True)))
    graph = hetnet.read(texts[0], labels="Q1,Q2,Q3", weak_labels=gold[::2].to_dict())
    predictions = hetnet.Auto().fit(graph).predict(graph)
    assert accuracy(predictions, gold) > 0.8 and predictions.confidence.mean() > 0.6
