"""Hugging Face datasets as tables. They are known by their methods, so `datasets` is never imported."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from hetnet.errors import InputError, listing


def is_dataset(value: Any) -> bool:
    """Whether this is a `Dataset` or an `IterableDataset`. A dictionary of splits is refused."""
    if not hasattr(type(value), "with_format"):
        return False
    if isinstance(value, Mapping):
        raise InputError(
            f"This {type(value).__name__} holds the splits {listing(list(value))}. "
            f"Give one of them, as in dataset[{str(next(iter(value), 'train'))!r}]."
        )
    return True


def from_dataset(dataset: Any) -> pd.DataFrame:
    """The rows that are selected, in their present order, with each `ClassLabel` as its name."""
    if hasattr(dataset, "__len__"):
        table = dataset.with_format("arrow")[:].to_pandas(integer_object_nulls=True, ignore_metadata=True)
    else:
        table = pd.DataFrame(list(dataset.with_format(None)), dtype=object)
    for name, feature in (dataset.features or {}).items():
        if name in table and (decode := _decoder(feature)):
            table[name] = pd.Series([decode(cell) for cell in table[name]], dtype=object)
    return table


def _decoder(feature: Any) -> Callable[[Any], Any] | None:
    """Return a function that replaces `ClassLabel` numbers in a cell with names, or None if there are none."""
    if hasattr(feature, "int2str"):
        return dict(enumerate(feature.names)).get  # -1 marks a row without a label
    if isinstance(feature, Mapping):
        fields = {key: decode for key, field in feature.items() if (decode := _decoder(field))}
        return (lambda cell: cell and cell | {key: fields[key](cell[key]) for key in fields}) if fields else None
    inner = feature[0] if isinstance(feature, list) else getattr(feature, "feature", None)
    if inner is not None and (item := _decoder(inner)):
        return lambda cell: None if cell is None else [item(value) for value in cell]
    return None
