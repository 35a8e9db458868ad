"""Which encoder a corpus gets, and how the foreign documents of an English corpus are read."""

import json
from itertools import product

import pytest
import torch

import hetnet
from hetnet import ops
from hetnet.errors import EncoderError
from hetnet.ops.embed import languages
from hetnet.ops.utils.sentence_encoder import encoder_factory
from hetnet.text import language_id
from hetnet.text.hub import DEFAULT_ENCODER, MULTILINGUAL_ENCODER
from hetnet.text.language_id import foreign_language, foreign_texts

GERMAN = [
    "Der Stürmer schoss in der letzten Minute das entscheidende Tor.",
    "Für die Suppe braucht man Linsen, Zwiebeln und etwas Knoblauch.",
    "Die Mannschaft hat das Endspiel im Elfmeterschießen verloren.",
    "Den Teig eine Stunde gehen lassen und dann im Ofen backen.",
]
CLASSES = ["sport", "food", "weather"]
OPENINGS = [
    *("The goalkeeper saved a penalty", "She won the tennis final", "Our team lost the match", "He ran a marathon"),
    *("We baked an apple pie", "The soup needs more garlic", "They grilled some fish", "I made a cheese sandwich"),
    *("A storm brought heavy rain", "The forecast is for snow", "Fog covered the valley", "It was hot and sunny"),
]
ENGLISH = [f"{opening} {day}." for opening, day in product(OPENINGS, ["today", "on Monday", "at the weekend"])]
FOREIGN = {
    "Хоккеисты выиграли решающий матч чемпионата": "sport",
    "这道菜要用豆腐和辣椒来炒": "food",
    "Mañana habrá lluvias fuertes y viento en toda la costa": "weather",
    GERMAN[2]: "sport",
}


def fit(graph, **options):
    return hetnet.Auto(**options).fit(graph)


def labels_of(predictions):
    return predictions.to_frame().label.tolist()


@pytest.fixture
def offline():
    def open_encoder(name, **options):
        if name == MULTILINGUAL_ENCODER:
            raise EncoderError("There is no network.")
        return hetnet.SentenceEncoder(name, **options)

    token = encoder_factory.set(open_encoder)
    yield
    encoder_factory.reset(token)


@pytest.fixture(scope="module")
def vocabulary():
    return languages._vocabulary(hetnet.SentenceEncoder().source.folder)


@pytest.fixture(scope="module")
def mixed():
    return hetnet.read([*ENGLISH, *FOREIGN], labels=CLASSES)


def test_languages(repos):
    english = list(repos.description)
    assert foreign_language(GERMAN) == "de"
    assert foreign_language(["这家餐厅的菜非常好吃", "昨天的足球比赛很精彩"]) == "zh"
    assert foreign_language(english[:8] + GERMAN) == "de"
    for texts in (english, english + GERMAN, list(repos.name), ["rye", "goal", "🙂", "x1"], [""]):
        assert foreign_language(texts) is None


def test_other_languages_get_the_multilingual_encoder(tiny, monkeypatch, caplog):
    monkeypatch.setattr(ops.Encode, "by_language", (DEFAULT_ENCODER, str(tiny)))
    graph = hetnet.read(GERMAN, labels="Sport,Essen")
    assert fit(graph).step(ops.Encode).source_ == str(tiny)
    assert caplog.text.count("multilingual encoder") == 1
    assert fit(graph, encoder=DEFAULT_ENCODER).step(ops.Encode).source_ == DEFAULT_ENCODER


def test_classes_in_another_script_get_the_multilingual_encoder():
    graph = hetnet.read(ENGLISH, labels=["спорт", "еда", "погода"])
    assert labels_of(fit(graph).predict(graph))[::12] == list(graph.taxonomy.ids)


def test_the_sample_ignores_row_order():
    pairs = [(f"{ENGLISH[n % 36]} {n}", f"{GERMAN[n % 4]} {n}") for n in range(200)]
    alternating = [text for pair in pairs for text in pair]
    orders = alternating, alternating[::-1], sorted(alternating)
    assert {foreign_language(texts) for texts in orders} == {"de"}
    assert len({tuple(texts[row] for row in language_id.sample_rows(texts, 20)) for texts in orders}) == 1


def test_each_text_is_judged_on_its_own(vocabulary, monkeypatch):
    monkeypatch.setattr(language_id, "PART", 3)
    texts = ["", ENGLISH[0], *FOREIGN, "L'équipe a gagné le match après une longue attente", "आज मौसम बहुत अच्छा है"]
    assert foreign_texts(texts, vocabulary) == {2: "ru", 3: "zh", 4: "es", 5: "de", 6: "fr", 7: "hi"}


def test_names_code_and_symbols_are_not_foreign(vocabulary, repos):
    texts = [
        *("Juan Carlos Pérez de Guzmán", "Acqua di Gio Pour Homme Eau de Toilette", "lo, hi = 2 - hi, 2 - lo"),
        *("ok ¯\\_(ツ)_/¯", "Two nights in 東京 with the kids", "λ = 2 π", "🙂🙂", " ", "omg lmao sooo tru bruh"),
        *repos.name,
        *repos.description,
    ]
    assert foreign_texts(texts, vocabulary) == {}


def test_the_vocabulary_is_found_in_either_file(vocabulary, tmp_path):
    numbers = {word: number for number, word in enumerate(["[PAD]", *vocabulary, "##s"])}
    (tmp_path / "tokenizer.json").write_text(json.dumps({"model": {"vocab": numbers}}, sort_keys=True))
    assert list(languages._vocabulary(tmp_path)) == list(vocabulary)


def test_english_needs_neither_the_identifier_nor_a_second_encoder(offline, monkeypatch, caplog):
    model = fit(hetnet.read(ENGLISH, labels=CLASSES))
    monkeypatch.setattr(language_id, "_identifier", None)
    assert labels_of(model.predict(["Lentil soup with rye bread"])) == ["food"]
    assert "multilingual" not in caplog.text


def test_foreign_documents_are_read_in_the_fit(mixed, device, caplog):
    model = fit(mixed, device=device)
    assert labels_of(model.predict(mixed))[-4:] == list(FOREIGN.values())
    assert "4 documents that are not in English (de 1, es 1, ru 1, zh 1)" in caplog.text
    docs, named = model.graph_["doc"], fit(mixed, encoder=DEFAULT_ENCODER, device=device).graph_["doc"]
    assert docs.foreign.tolist() == [False] * 36 + [True] * 4
    assert docs.x[:36].equal(named.x[:36])
    assert named.x.equal(ops.Encode()(mixed.to(device))["doc"].x)
    torch.testing.assert_close(docs.x.norm(dim=1).cpu(), torch.ones(40), atol=1e-3, rtol=0)


def test_an_english_model_reads_new_foreign_documents(tmp_path, device):
    fit(hetnet.read(ENGLISH, labels=CLASSES), device=device).save(tmp_path)
    model = hetnet.load(tmp_path, device=device)
    together = model.predict(list(FOREIGN))
    assert labels_of(together) == list(FOREIGN.values())
    alone = torch.cat([model.predict([text, "A late goal"]).confidence[:1] for text in FOREIGN])
    torch.testing.assert_close(alone, together.confidence, atol=1e-3, rtol=0)
    assert labels_of(model.update(list(FOREIGN)).predictions)[-4:] == list(FOREIGN.values())


def test_updates_keep_the_vectors_of_earlier_foreign_documents(tmp_path):
    rows = [{"id": f"d{n}", "text": text} for n, text in enumerate([*ENGLISH, *FOREIGN])]
    fitted = fit(hetnet.read(rows, id="id", text="text", labels=CLASSES))
    fitted.save(tmp_path)
    model = hetnet.load(tmp_path)
    update = model.update([{"id": "d36", "text": "Lentil soup"}, {"id": "d0", "text": GERMAN[1]}])
    assert labels_of(update.predictions)[-4:] == ["food", *list(FOREIGN.values())[1:]]
    assert labels_of(update.predictions)[0] == "food"
    assert model.graph_["doc"].x[37:].equal(fitted.graph_["doc"].x[37:])
    assert model.step(ops.EncodeForeign).languages_ == {"de": 2, "es": 1, "zh": 1}


def test_a_model_without_the_step_is_updated_with_a_warning(caplog):
    model = fit(hetnet.read(ENGLISH, labels=CLASSES))
    model.steps_.remove(model.step(ops.EncodeForeign))
    assert model.update(GERMAN).added == 4
    assert caplog.text.count("New text is in 'de'") == 1


def test_without_the_multilingual_encoder_foreign_documents_get_no_label(mixed, offline, caplog):
    model = fit(mixed)
    assert not model.predict(mixed).confidence[-4:].any()
    assert not model.predict([GERMAN[1]]).confidence.any()
    assert "Skipping the text of 4 documents" in caplog.text
