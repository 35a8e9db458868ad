import contextlib
import json

import pandas as pd
import pytest
from hypothesis import given, strategies as st

import hetnet
from hetnet.graph.table.cells import as_list

PATHS = ["Billing", "Billing > Refund", "Billing > Other", "Shipping", "Shipping > Other"]
FORMS = {
    "labels.txt": "Billing > Refund\nbilling>Other\n\nShipping > Other\n",
    "labels.yaml": "Billing:\n  - Refund\n  - Other\nShipping:\n  Other:\n",
    "labels.json": json.dumps({"Billing": ["Refund", "Other"], "Shipping": {"Other": {}}}),
    "children.json": json.dumps(
        [{"name": "Billing", "children": ["Refund", {"name": "Other"}]}, {"name": "Shipping", "children": ["Other"]}]
    ),
    "labels.csv": "Name\nBilling > Refund\nBilling > Other\nShipping > Other\n",
    "outline.txt": "Billing\n  - Refund\n  - Other\nShipping\n\tOther\n",
    "bare.csv": "Billing > Refund\nBilling > Other\nShipping > Other\n",
}


def from_file(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    return hetnet.read_labels(tmp_path / name)


@pytest.mark.parametrize("name", FORMS)
def test_in_paths_and_nested_files_the_id_is_the_path(tmp_path, name):
    taxonomy = from_file(tmp_path, name, FORMS[name])
    assert taxonomy.ids == PATHS
    assert [label.name for label in taxonomy.labels] == ["Billing", "Refund", "Other", "Shipping", "Other"]
    assert taxonomy.parents == [[], [0], [0], [], [3]]


def test_a_table_says_what_a_json_list_says(tmp_path):
    listed = [
        {"id": 1, "name": "food"},
        {"name": "gifts, cards"},
        {"id": "hamper", "parents": [1, "gifts, cards"], "keywords": ["basket", "wicker"], "description": "A box"},
        {"id": "rest", "catch_all": True},
    ]
    table = (
        'id,name,parents,keywords,description,catch_all\n1,food\n,"gifts, cards"\n'
        'hamper,,"Food; gifts, cards","basket, wicker",A box,\nrest,,,,,TRUE\n'
    )
    taxonomy = from_file(tmp_path, "labels.json", json.dumps(listed))
    assert taxonomy.labels[2] == hetnet.Label("hamper", "hamper", ("1", "gifts, cards"), ("basket", "wicker"), "A box")
    assert taxonomy.labels[3].catch_all
    assert from_file(tmp_path, "labels.csv", table).labels == taxonomy.labels


def test_yaml_names_stay_as_typed_and_take_fields(tmp_path):
    content = "no: null\n1.10: An old release\nsport:\n  keywords: [goal, match]\n  tennis:\n"
    no, release, sport, tennis = from_file(tmp_path, "labels.yml", content).labels
    assert (no.id, no.description, release.id, release.description) == ("no", "", "1.10", "An old release")
    assert (sport.keywords, tennis.parents) == (("goal", "match"), ("sport",))


def test_names_in_a_string():
    taxonomy = hetnet.read_labels("AI/ML, age >65, bread_and_pastry, other (catch-all)")
    assert [label.phrase for label in taxonomy.labels] == ["AI/ML", "age >65", "bread and pastry", "other"]
    assert [label.catch_all for label in taxonomy.labels] == [False, False, False, True]


def test_a_class_is_found_by_id_name_or_path():
    taxonomy = hetnet.read_labels([{"id": "s", "name": "Sport"}, {"id": "t", "name": "Tennis", "parents": ["s"]}])
    assert [taxonomy.index(value) for value in ("t", " TENNIS ", "sport>tennis")] == [1, 1, 1]
    assert taxonomy.indices(["s", "t"]) == [1]
    with pytest.raises(hetnet.InputError, match=r"Billing > Other.*Shipping > Other"):
        hetnet.read_labels(PATHS).index("other")


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([{"id": "a", "parents": ["b"]}, {"id": "b", "parents": ["a"]}], "cycle: a > b > a"),
        ([{"id": "a", "parents": ["a"]}], "cycle"),
        ([{"id": "sport"}, {"id": "a", "parents": ["sprot"]}], "'sprot'.*Did you mean 'sport'"),
        ([{"id": "a"}, {"id": "a", "name": "again"}], "'a' is listed twice"),
        ([{"id": "a", "keywrods": ["x"]}], "Did you mean 'keywords'"),
        ([{"keywords": ["x"], "description": "y"}], "neither 'id' nor 'name'"),
        ("missing.json", "no such file"),
    ],
)
def test_bad_classes_name_the_culprit(labels, message):
    with pytest.raises(hetnet.InputError, match=message):
        hetnet.read_labels(labels)


def test_a_repeated_key_does_not_lose_children(tmp_path):
    with pytest.raises(hetnet.InputError, match="'a' twice"):
        from_file(tmp_path, "labels.yaml", "a: [x]\nb: [y]\na: [z]\n")


WORDS = st.sampled_from(["id", "name", "parents", "keywords", "children", "a", "b", "a > b", "", ">", "[1"])
ANY_JSON = st.recursive(
    WORDS | st.none() | st.integers(0, 2) | st.booleans(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=8,
)


@given(st.lists(ANY_JSON, max_size=3))
def test_any_json_gives_a_taxonomy_or_our_error(value):
    with contextlib.suppress(hetnet.InputError):
        taxonomy = hetnet.read_labels(value)
        assert all(taxonomy.ids)
        assert hetnet.Taxonomy.from_list(json.loads(json.dumps(taxonomy.to_list()))).labels == taxonomy.labels


@given(st.text("[]{}(),;|'\" a1\\\x00"))
def test_any_cell_gives_distinct_filled_values(cell):
    values = as_list(f"[{cell}]")
    assert all(values)
    assert len(set(values)) == len(values)


@pytest.mark.parametrize(
    ("name", "content", "ids"),
    [
        ("codes.csv", "id,title\n1,food\n2,sport\n", ["1", "2"]),
        ("codes.json", '{"food": 1, "sport": 2}', ["1", "2"]),
        ("names.json", '{"1": "food", "2": "sport"}', ["1", "2"]),
        ("topics.csv", "Topics\nfood\nsport\n", ["food", "sport"]),
        ("wrapped.json", '{"version": 1, "labels": ["food", "sport"]}', ["food", "sport"]),
        ("fields.yaml", "food:\n  Keywords: [soup]\nsport:\n", ["food", "sport"]),
    ],
)
def test_other_ways_to_list_two_classes(tmp_path, name, content, ids):
    taxonomy = from_file(tmp_path, name, content)
    assert (taxonomy.ids, [label.name for label in taxonomy.labels]) == (ids, ["food", "sport"])


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.csv", "category,subcategory\na,b\n"), ("a.csv", "id,wording\n1,a\n"), ("a.yaml", "a:\n  descripton: b\n")],
)
def test_a_field_that_would_be_lost_is_refused(tmp_path, name, content):
    with pytest.raises(hetnet.InputError, match="unknown field"):
        from_file(tmp_path, name, content)


@pytest.mark.parametrize(
    ("name", "content", "names"),
    [
        ("a.yaml", "Classes: [Yoga, Spin]\nBilling: money", ["Classes", "Yoga", "Spin", "Billing"]),
        ("a.yaml", "PII: {Name: a person, Email: an address}", ["PII", "Name", "Email"]),
        ("a.yaml", "nlp: {name: language processing}", ["language processing"]),
        ("a.yaml", "a: &x {keywords: [k]}\nb: {<<: *x}", ["a", "b"]),
        ("a.txt", "id\tname\n1\tsport\n2\tfood", ["sport", "food"]),
        ("a.csv", "My classes\nname\nsport\nfood", ["sport", "food"]),
    ],
)
def test_no_class_is_lost_or_made_up(tmp_path, name, content, names):
    (tmp_path / name).write_text(content)
    assert [label.name for label in hetnet.read_labels(tmp_path / name).labels] == names


PETS = ["Pets", "Pets > Dogs", "Pets > Cats", "Kitchen", "Kitchen > Pans"]
CODES = ["1", "2", "3", "4", "5"]
IAB = (
    "Relational ID System\t\t\tTiered Categories\t\tExtension\nUnique ID\tParent\tName\tTier 1\tTier 2\t\n"
    "1\t\tPets\tPets\t\t\nX7\t1\tDogs\tPets\tDogs\tSCD\n3\t1\tCats\tPets\tCats\t\n4\t4\tKitchen\tKitchen\t\t\n"
    "5\t4\tPans\tKitchen\tPans\t\n"
)
CHOICES = (
    '<View><Text name="t" value="$text"/><Taxonomy name="c" toName="t"><Choice value="Pets"><Choice value="Dogs"/>'
    '<Choice value="Cats"/></Choice><Choice value="Kitchen"><Choice value="Pans"/></Choice></Taxonomy></View>'
)


@pytest.mark.parametrize(
    ("name", "content", "ids"),
    [
        ("a.txt", "# Version: 1\n" + "".join(f"{n} - {path}\n" for n, path in enumerate(PETS, 1)), CODES),
        ("a.txt", "# Version: 1\n" + "\n".join(PETS), PETS),
        ("a.txt", "2 - Pets > Dogs\n3 - Pets > Cats\n5 - Kitchen > Pans", ["Pets", "2", "3", "Kitchen", "5"]),
        ("a.csv", "id,category\n" + "".join(f"{n},{path}\n" for n, path in enumerate(PETS, 1)), CODES),
        ("a.csv", "1,Pets,\n2,Pets,Dogs\n3,Pets,Cats\n4,Kitchen,\n5,Kitchen,Pans\n", CODES),
        ("a.csv", "Pets,\nPets,Dogs\nPets,Cats\nKitchen,\nKitchen,Pans\n", PETS),
        ("a.csv", "Level 1,Level 2\nPets,Dogs\n,Cats\nKitchen,Pans\n", PETS),
        ("a.csv", "Level 1,Level 2\nPets,Dogs\n,\nPETS,Cats\nKitchen,Pans\n", PETS),
        ("a.csv", "id,name,parent\n1,Pets,\n2,Dogs,1.0\n\n3,Cats,1.0\n4,Kitchen,\n5,Pans,4.0\n", CODES),
        ("a.tsv", IAB, ["1", "X7", "3", "4", "5"]),
        ("a.xml", CHOICES, PETS),
    ],
)
def test_published_taxonomies(tmp_path, name, content, ids):
    taxonomy = from_file(tmp_path, name, content)
    assert (taxonomy.ids, [taxonomy.path_name(place) for place in range(5)]) == (ids, PETS)
    assert [label.name for label in taxonomy.labels] == ["Pets", "Dogs", "Cats", "Kitchen", "Pans"]


def test_label_lists_of_other_tools():
    doccano = [{"id": 7 + n, "text": name, "suffixKey": name, "backgroundColor": "#fff"} for n, name in enumerate("ab")]
    assert hetnet.read_labels(doccano).ids == ["a", "b"]
    config = {"model_type": "bert", "id2label": {"0": "a", "10": "c", "2": "b"}, "label2id": {"a": 0, "b": 2, "c": 10}}
    assert [(c.id, c.name) for c in hetnet.read_labels(config).labels] == [("0", "a"), ("2", "b"), ("10", "c")]
    assert hetnet.read_labels({"names": ["a", "b"], "_type": "ClassLabel"}).ids == ["0", "1"]


@pytest.mark.parametrize(
    ("name", "content", "told"),
    [
        ("a.csv", "name,definition,synonyms\na,x,y\nb,x,y\n", "no effect: 'definition', 'synonyms'"),
        ("a.json", '[{"name": "a", "notes": ["x"]}, {"name": "b"}]', "no effect: 'notes'"),
        ("a.json", '[{"name": "a", "title": "An a"}, {"name": "b"}]', "no effect: 'title'"),
        ("a.json", '{"labels": ["a", "b"], "default": "b"}', "no effect: 'default'"),
        ("a.json", '{"labels": [{"name": "a"}, {"name": "b"}], "rules": ["x"]}', "no effect: 'rules'"),
        ("a.yaml", "a:\n  keywords: [x]\n  notes: never y\nb:\n", "'a' has 'notes' beside its fields"),
        ("a.yaml", "a: {Definition: games}\nb:\n", "read as subclasses: 'Definition'"),
        ("a.yaml", "a: {examples: [x, y]}\nb:\n", "read as subclasses: 'examples'"),
        ("a.yaml", "a: {Owner: Ann}\nb: {Owner: Bo}\n", "read as subclasses: 'Owner'"),
        ("a.csv", "Department\na\nb\n", "'Department', is taken as a class"),
        ("a.txt", "a\nb\nA\n", "more than once, and count once: 'A'"),
    ],
)
def test_what_has_no_effect_is_named(tmp_path, caplog, name, content, told):
    assert {"a", "b"} <= set(from_file(tmp_path, name, content).ids)
    assert told in caplog.text


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([{"name": "a", "keyword": "x", "keywords": "y"}], "both 'keyword' and 'keywords'"),
        ({"a": {"keyword": "x", "keywords": "y"}}, "both 'keyword' and 'keywords'"),
        ({"labels": ["a", "b"], "rules": ["x"]}, "one class beside 'rules'"),
    ],
)
def test_ambiguous_classes_are_refused(labels, message):
    with pytest.raises(hetnet.InputError, match=message):
        hetnet.read_labels(labels)


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        ("Age > 65,Age < 18", ["Age > 65", "Age < 18"]),
        ("Age > 65 years,young", ["Age > 65 years", "young"]),
        ("Pay > 50,000,Pay <= 50,000", ["Pay > 50,000", "Pay <= 50,000"]),
        (["Pay > median", "Pay < median"], ["Pay > median", "Pay < median"]),
        (["Ill > Age > 65", "Ill > Age < 18"], ["Ill", "Age > 65", "Age < 18"]),
        ("Windows > 10,Windows > 11", ["Windows", "10", "11"]),
        ("Age > 18,Age > 65,Pay < 5", ["Age > 18", "Age > 65", "Pay < 5"]),
        ("Years,Years > 2020,Years > 2021", ["Years", "2020", "2021"]),
        ("Music > 80s,Music > 90s,TV > 4K,TV > OLED", ["Music", "80s", "90s", "TV", "4K", "OLED"]),
    ],
)
def test_a_comparison_is_no_path(labels, names):
    assert [label.name for label in hetnet.read_labels(labels).labels] == names


def test_other_sheets_are_named(tmp_path, caplog):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"name": ["a", "b"]}).to_excel(book, sheet_name="classes", index=False)
        pd.DataFrame({"word": ["x"]}).to_excel(book, sheet_name="keywords", index=False)
    assert hetnet.read_labels(tmp_path / "a.xlsx").ids == ["a", "b"]
    assert "sheets 'classes', 'keywords'" in caplog.text


def test_a_comparison_can_be_added():
    assert hetnet.read_labels("a,b").extended(["Age > 65"]).labels[2] == hetnet.Label("Age > 65", "Age > 65")


def test_the_outline_shows_the_top_of_the_tree():
    assert hetnet.read_labels({"sport": ["goal", "match"], "food": {"keywords": "soup"}}).outline().split("\n") == [
        "Classes: 4 (leaves: 3, levels: 2, with keywords: 1, with a description: 0, catch-alls: 0)",
        "  'sport' has the subclasses 'goal', 'match'",
        "  'food'",
    ]
    assert len(hetnet.read_labels([f"r{n % 50} > c{n}" for n in range(2000)]).outline()) < 1000


@pytest.mark.parametrize(
    ("names", "ids", "places"),
    [
        ({"a": "b"}, ["b > x", "b", "b > y", "b > z"], [1, 0, 2, 1, 2, 3]),
        ({"a": "b", "b": "a"}, ["b", "b > x", "b > y", "a", "a > y", "a > z"], [0, 1, 2, 3, 4, 5]),
        ({"x": "Y"}, ["a", "a > y", "b", "b > y", "b > z"], [0, 1, 1, 2, 3, 4]),
        ({"x": "b > z"}, ["a", "a > y", "b", "b > y", "b > z"], [0, 4, 1, 2, 3, 4]),
        ({"x": "z"}, ["a", "a > z", "a > y", "b", "b > y", "b > z"], [0, 1, 2, 3, 4, 5]),
        ({"x": "a > w"}, ["a", "a > w", "a > y", "b", "b > y", "b > z"], [0, 1, 2, 3, 4, 5]),
        ({"x": "a"}, ["a", "a > y", "b", "b > y", "b > z"], [0, 0, 1, 2, 3, 4]),
        ({"a": "a > x"}, ["x", "x > y", "b", "b > y", "b > z"], [0, 0, 1, 2, 3, 4]),
        ({"a": "c", "b": "c"}, ["c", "c > x", "c > y", "c > z"], [0, 1, 2, 0, 2, 3]),
    ],
)
def test_renaming_to_an_existing_class_merges(names, ids, places):
    old = hetnet.read_labels("a > x,a > y,b > y,b > z")
    new, moved = old.renamed({old.index(key): name for key, name in names.items()})
    assert (new.ids, moved) == (ids, places)


def test_a_merge_joins_the_keywords():
    old = hetnet.read_labels([{"id": "1", "name": "a", "keywords": "p;q"}, {"id": "2", "name": "b", "keywords": "q;r"}])
    assert old.renamed({0: "b"})[0].labels == old.renamed({0: "2"})[0].labels == [hetnet.Label("2", "b", (), (*"qrp",))]


@pytest.mark.parametrize("content", ["Topic name\na\nb\n", "ticket_type\na\nb\n", "a,b\n"])
def test_a_sheet_of_names(tmp_path, content):
    assert from_file(tmp_path, "a.csv", content).ids == ["a", "b"]


def test_an_excerpt_of_a_numbered_taxonomy_is_a_tree(tmp_path):
    taxonomy = from_file(tmp_path, "a.txt", "11 - Pets > Dogs > Food\n12 - Pets > Cats > Toys\n")
    assert (taxonomy.depth, [taxonomy.ids[leaf] for leaf in taxonomy.leaves]) == (3, ["11", "12"])


@pytest.mark.parametrize("suffix", ["yaml", "json", "csv"])
def test_written_classes_read_back_the_same(tmp_path, suffix, caplog):
    taxonomy = hetnet.Taxonomy(
        [
            hetnet.Label("no", "no", keywords=("a, b", "c; d", "null"), documents=("One; two", "=1+1 is: two", "Käse")),
            hetnet.Label("1.10", "=SUM(A1)", description="Said: 'yes'"),
            hetnet.Label("no > Other", "Other", ("no",), catch_all=True),
            hetnet.Label("x", "x, y", ("no", "1.10"), rules=[{"tag": ["a|b"]}, {"regex": r"\bfee\b"}]),
            hetnet.Label("Age > 65", "Age > 65"),
        ]
    )
    hetnet.write_labels(taxonomy, path := tmp_path / f"labels.{suffix}", sizes={"no": 3})
    assert hetnet.read_labels(path).labels == taxonomy.labels
    assert not caplog.records


def test_documents_and_size_are_classes_in_a_nested_file():
    assert hetnet.read_labels({"Travel": {"documents": ["visa", "ticket"], "size": None}}).ids[-1] == "Travel > size"
