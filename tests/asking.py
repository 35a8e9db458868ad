"""Requests for the tests of teachers."""

NAMES = {"pets": "Cats and dogs", "cars": "Motoring", "food": "Cooking"}


def question(text, classes=NAMES, **metadata):
    document = {"text": text, "metadata": metadata}
    return {"ask": "label", "document": document, "classes": list(classes), "names": list(classes.values())}


def questions(count):
    """Questions whose texts start with the right class."""
    return [question(f"{id} number {number}") for number, id in enumerate(truth(count))]


def truth(count):
    return [list(NAMES)[number % 3] for number in range(count)]


def describing(id="pets", documents=()):
    siblings = [{"id": id, "name": name} for id, name in NAMES.items()]
    return {"ask": "describe", "class": {"id": id, "name": NAMES[id]}, "siblings": siblings, "documents": [*documents]}


NAMING = {"ask": "name", "keywords": ["cat", "dog"], "documents": ["My cat sleeps all day."], "siblings": ["car"]}
