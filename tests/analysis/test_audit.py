"""An audit's sheet is blind and random, its figures hold, and nothing that happens later flatters them."""

import copy

import numpy as np
import pandas as pd
import pytest
from planted import CLASSES, planted, planted_graph
from scipy.stats import binomtest

import hetnet
from hetnet.analysis.audit.intervals import binomial, powered
from hetnet.errors import InputError
from hetnet.methods.audit.threshold import safe_threshold

FRAME, VECTORS = planted(0, size=1600, signal=2.4)
FRAME["text"] = [f"note {row}" for row in range(len(FRAME))]
GOLD, OLD = FRAME.set_index("id").gold, slice(1000)


@pytest.fixture(scope="module")
def fitted():
    return hetnet.Auto(encoder=None, device="cpu").fit(planted_graph(FRAME[OLD], VECTORS[OLD]))


@pytest.fixture
def model(fitted):
    return copy.copy(fitted)


def output(model):
    return model.predict(model.graph_).to_frame().set_index("id")


def audited(model, count=200):
    """An audit with all answers, and which of its labels are wrong."""
    audit = hetnet.Audit(model)
    ids = audit.draw(count).id
    return audit.answer(GOLD[ids]), output(model).label[ids] != GOLD[ids]


def test_a_sheet_is_blind_and_a_larger_one_extends_it(model):
    audit = hetnet.Audit(model)
    first = audit.draw(50)
    assert list(first) == ["id", "text", "label"] and first.label.isna().all()
    assert first.text.tolist() == [f"note {id[1:]}" for id in first.id]
    second = audit.answer(GOLD[first.id[:30]]).draw(5000)
    assert second.id[:50].tolist() == first.id.tolist()
    assert second.label.dropna().tolist() == GOLD[first.id[:30]].tolist()
    assert sorted(second.id) == sorted(FRAME.id[40:1000])  # no example
    with pytest.raises(InputError, match="seed 0"):
        audit.draw(50, seed=1)


def test_the_figures_are_those_of_the_answers(model):
    before = output(model)
    audit, wrong = audited(model)
    found, exact = audit.figures(0.8), binomtest(int((~wrong).sum()), 200).proportion_ci()
    assert found.accuracy == 1 - wrong.mean() and found.accuracy_interval == pytest.approx(exact)
    assert found.per_class.precision.tolist() == (~wrong).groupby(before.label).mean().tolist()
    assert found.per_class.recall.tolist() == (~wrong).groupby(GOLD).mean().tolist()
    assert found.per_class.share.sum() == pytest.approx(1)
    assert ((found.per_class.share_low < 0.25) & (found.per_class.share_high > 0.25)).all()
    assert found.coverage == (before.confidence[40:] >= found.threshold).mean() > 0.5
    pd.testing.assert_frame_equal(output(model), before)


@pytest.mark.parametrize("chances", [np.full(200, 0.899), np.linspace(1, 0.6, 200), np.linspace(0.8, 0.99, 200)])
def test_a_threshold_keeps_its_promise_although_it_is_searched_for(chances):
    rng, confidence = np.random.default_rng(0), np.linspace(0.99, 0.01, 200)
    found = [safe_threshold(confidence, rng.random(200) < chances, 0.9) for _ in range(2000)]
    assert np.mean([t is not None and chances[confidence >= t].mean() < 0.9 for t in found]) < 0.06


def test_one_confident_error_does_not_hide_the_threshold():
    right = (np.arange(200) > 0) & (np.arange(200) < 120)
    assert 0.35 < safe_threshold(np.linspace(0.99, 0.01, 200), right, 0.9) < 0.42
    assert safe_threshold(np.full(200, 0.5), right, 0.9) is None  # Ties can't be told apart.


@pytest.mark.parametrize(
    ("predicted", "precision", "missed"), [(0.004, 0.5, 0.01), (0.02, 0.9, 0.002), (0.3, 0.8, 0.1)]
)
def test_share_intervals_hold_and_beat_the_sample_alone(predicted, precision, missed):
    rng, truth = np.random.default_rng(0), predicted * precision + (1 - predicted) * missed
    sizes = np.stack([said := rng.binomial(200, predicted, 2000), 200 - said])
    hits = rng.binomial(sizes, [[precision], [missed]])
    _, low, high = powered(np.full(2000, predicted), hits, sizes, 0.8)
    assert ((low <= truth) & (truth <= high)).mean() > 0.94
    assert (high - low).mean() < np.diff(binomial(hits.sum(0), 200), axis=0).mean()


def test_a_small_sample_says_how_many_more_are_needed(model):
    audit, _ = audited(model, 12)
    found = audit.figures(0.85)
    assert found.threshold is None and f"About {found.needed} more answers" in found.notes[0]
    assert audited(model, 12 + found.needed)[0].figures(0.85).threshold is not None
    assert audit.figures(0.999).needed is None


def test_blank_rows_at_the_end_are_harmless_and_hard_ones_count(model):
    audit = hetnet.Audit(model)
    ids = audit.draw(400).id
    wrong = (output(model).label[ids] != GOLD[ids]).to_numpy()

    def figures(filled):
        return hetnet.Audit(copy.copy(model)).answer(GOLD[ids].where(filled)).figures()

    top, alternate, easy = figures(np.arange(400) < 200), figures(np.arange(400) % 2 == 1), figures(~wrong)
    assert (top.answers, top.skipped, top.accuracy) == (200, 0, 1 - wrong[:200].mean())
    assert (alternate.skipped, alternate.accuracy) == (200, 1 - wrong[1::2].mean())
    assert "skipped for being hard" in " ".join(alternate.notes)
    assert easy.accuracy == pytest.approx(1 - wrong.mean(), abs=0.01) and easy.accuracy_interval[1] == 1
    unsure = audit.answer(GOLD[ids].mask(wrong, "?")).figures()
    assert (unsure.undecided, unsure.accuracy) == (wrong.sum(), 1 - wrong.mean())


def test_none_and_several_classes_are_answers(model):
    audit = hetnet.Audit(model)
    ids = audit.draw(100).id
    assert audit.answer(dict.fromkeys(ids, "a; b; c; d")).figures().accuracy == 1
    found = audit.answer(dict.fromkeys(ids, "None")).figures()
    assert found.accuracy == 0 and found.undecided == 0 and "No class fits 100" in found.notes[-1]


def test_answers_are_matched_with_care(model):
    audit = hetnet.Audit(model)
    with pytest.raises(InputError, match="no audit sample"):
        audit.figures()
    sheet = audit.draw(20)
    filled = sheet.assign(label=GOLD[sheet.id].to_numpy())
    for answers, message in [
        (sheet, "None of the answers"),
        ({"d0": "a"}, "isn't in this model's audit sample"),
        (filled.assign(id=filled.id[::-1].to_numpy()), "sorted alone"),
        (filled.assign(label="zebra"), "row 1 .*not among the classes"),
        (pd.concat([filled, filled.assign(label="a")]), "and another in"),
    ]:
        with pytest.raises(InputError, match=message):
            audit.answer(answers)
    assert audit.figures().answers == 0
    expected = hetnet.Audit(copy.copy(model)).answer(filled).figures().to_dict()
    assert audit.answer(filled.assign(id="1.23E+18")[::-1]).figures().to_dict() == expected


def test_recalibration_marks_rows_and_survives_saving(model, tmp_path):
    before, (audit, _) = output(model), audited(model, 400)
    found = audit.recalibrate(0.9)
    after, right = output(model), before.label == GOLD[OLD]
    assert after.label.equals(before.label) and after.accepted.equals(after.confidence >= found.threshold)
    assert after.accepted[40:].mean() == found.coverage and right[after.accepted].mean() > 0.9
    assert ((after.confidence - right) ** 2).mean() < ((before.confidence - right) ** 2).mean()
    model.save(tmp_path)
    loaded = hetnet.load(tmp_path)
    assert hetnet.Audit(loaded).figures().to_dict() == found.to_dict()
    new = loaded.predict(FRAME[1000:].assign(accepted="x"), vectors=VECTORS[1000:], keep="accepted").to_frame()
    assert new.accepted.equals(new.confidence >= found.threshold) and (new.input_accepted == "x").all()
    assert audit.recalibrate(0.9999).threshold is None and output(model).accepted.sum() == 40
    audit.decalibrate()
    pd.testing.assert_frame_equal(output(model), before)


def test_correcting_the_errors_that_the_audit_found_does_not_flatter(model):
    audit, wrong = audited(model)
    before = audit.recalibrate(0.8)
    result = model.update(examples=GOLD[wrong.index[wrong]].to_dict())
    after = audit.figures()
    assert (after.answers, after.frozen) == (200, wrong.sum()) and after.accuracy <= before.accuracy
    assert result.predictions.threshold == after.threshold


def test_a_sample_that_has_taught_the_model_gives_way_to_a_fresh_one(model):
    audit, wrong = audited(model)
    model.update(examples=GOLD[wrong.index[:150]].to_dict())
    assert audit.figures().accuracy is None
    assert not audit.draw(100).id.isin(wrong.index).any()


def test_an_edited_document_keeps_its_old_label_until_it_is_answered_again(model):
    audit, wrong = audited(model)
    edited = FRAME[FRAME.id.isin(wrong.index[wrong])].assign(text="clear now")
    model.update(edited, vectors=5 * np.eye(16)[edited.gold.map(CLASSES.index)])
    assert audit.answer(GOLD[wrong.index]).figures().accuracy <= 1 - wrong.mean()  # the old sheet once more
    sheet = audit.draw(200)
    assert sorted(sheet.id[sheet.label.isna()]) == sorted(edited.id)
    found = audit.answer(GOLD[edited.id]).figures()
    assert found.frozen == 0 and found.accuracy == (output(model).label == GOLD[OLD])[wrong.index].mean()
    assert found.accuracy > 1 - wrong.mean()


def test_answers_follow_renamed_and_merged_classes(model):
    audit, wrong = audited(model)
    model.update(rename={"a": "b", "c": "z"})
    right = output(model).label[wrong.index] == GOLD[wrong.index].replace({"a": "b", "c": "z"})
    found = audit.figures()
    assert (found.accuracy, found.undecided) == (right.mean(), 0) and list(found.per_class.index) == ["b", "z", "d"]


def test_answers_of_a_split_class_stay_in_doubt_until_they_are_given_again(model):
    audit, wrong = audited(model)
    finer = GOLD.mask(GOLD == "a", np.where(VECTORS[:, 8] > 0, "a > x", "a > y"))
    model.update(split={"a": ["x", "y"]}, examples=finer[:40].to_dict())
    truth, found = (output(model).label == finer[OLD])[wrong.index].mean(), audit.figures()
    assert found.answers == 200 and found.accuracy < truth < found.accuracy_interval[1]
    assert found.per_class.share_low["a > x"] < 0.125 < found.per_class.share_high["a > x"]
    assert found.per_class.precision["a"] > 0.7
    blank = (sheet := audit.draw(200)).id[sheet.label.isna()]
    assert set(GOLD[blank]) == {"a"} and audit.answer(finer[blank]).figures().accuracy == truth


def test_answers_of_a_removed_class_are_not_dropped(model):
    audit, wrong = audited(model)
    model.update(remove="a")
    found, gone = audit.figures(), (GOLD[wrong.index] == "a").sum()
    assert (found.answers, found.undecided) == (200, gone) and found.accuracy <= 1 - gone / 200
    sheet = audit.draw(1000)
    assert sheet.label[sheet.id.isin(wrong.index)].isna().sum() == gone


def test_a_withdrawn_example_is_scored_again_and_frozen_labels_keep_their_figures(model):
    audit, wrong = audited(model)
    before, id = audit.recalibrate(0.8), wrong.idxmax()
    assert model.update(examples={id: GOLD[id]}, freeze=True).predictions.threshold == before.threshold
    assert (audit.figures().frozen, audit.figures().accuracy) == (1, before.accuracy)
    model.update(withdraw=[id])
    assert audit.figures().frozen == 0


def test_the_share_of_an_added_class_is_open_until_the_answers_are_renewed(model):
    audit, wrong = audited(model)
    model.update(add="e", examples={"d0": "e"})
    assert audit.figures().per_class.share_high["e"] > 0.9
    assert audit.answer(GOLD[wrong.index]).figures().per_class.share_high["e"] < 0.05


def test_new_documents_count_once_their_share_of_the_sample_is_answered(model):
    audit, wrong = audited(model)
    model.update(FRAME[1000:], vectors=VECTORS[1000:])
    found = audit.figures()
    assert (found.answers, found.documents) == (200, 1000) and "600 documents added" in found.notes[-1]
    sheet = audit.draw(400)
    assert set(wrong.index) < set(sheet.id) and sheet.id.isin(FRAME.id[1000:]).mean() == pytest.approx(0.38, abs=0.07)
    assert audit.figures().to_dict() == found.to_dict()
    found = audit.answer(GOLD[sheet.id[sheet.label.isna()]]).figures()
    assert (found.answers, found.documents) == (400, 1600)


def test_a_new_fit_has_no_audit(model):
    audited(model)[0].recalibrate()
    assert "accepted" not in output(model.fit(planted_graph(FRAME[:100], VECTORS[:100])))
    assert model.audit_ is None


def test_the_default_sheet_covers_the_documents_that_were_added(model):
    audit = hetnet.Audit(model)
    assert len(audit.draw()) == 200 and "no answers yet" in audit.figures().notes[0]
    audited(model)
    model.update(FRAME[1000:], vectors=VECTORS[1000:])
    sheet = audit.draw()
    assert sheet.label.count() == 200 and audit.answer(GOLD[sheet.id]).figures().documents == 1600


def test_the_parts_of_a_frozen_class_have_no_share_yet(model):
    audit, _ = audited(model)
    model.update(split={"a": ["x", "y"]}, examples={"d0": "a > x", "d1": "a > y"}, freeze=True)
    found = audit.figures()
    assert list(found.per_class.index[found.per_class.share.isna()]) == ["a > x", "a > y"]
    assert "Frozen labels" in found.notes[-1]
