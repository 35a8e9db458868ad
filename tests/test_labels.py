import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import hetnet
from hetnet.graph.cells import as_list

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
