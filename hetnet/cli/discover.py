"""The command that proposes classes."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import hetnet
from hetnet.cli import options, printing
from hetnet.errors import InputError, check_count


def discover(
    docs: options.Docs,
    out: Annotated[Path, Option(metavar="LABELS.yaml", help="A new labels file to write: .yaml, .json or .csv.")],
    target: options.Target = None,
    text: options.Text = None,
    metadata: options.Metadata = None,
    global_: options.Global = None,
    local: options.Local = None,
    links: options.Links = None,
    id: options.Id = None,
    separator: options.Separators = None,
    encoding: options.Encoding = None,
    classes: Annotated[int | None, Option(metavar="N", help="How many to propose; by default the data decide.")] = None,
    tree: Annotated[bool, Option("--tree", help="Put related classes under parents.")] = False,
    labels: Annotated[str | None, Option(metavar="FILE|a,b,c", help="Classes to keep and add the missing to.")] = None,
    examples: options.Examples = None,
    split: Annotated[str | None, Option(metavar="CLASS", help="Propose subclasses of this one of them.")] = None,
    teacher: options.Teacher = None,
    encoder: Annotated[str, Option(metavar="NAME|FOLDER", help="The pretrained model.")] = "auto",
    device: options.Device = None,
    sample: Annotated[int | None, Option(metavar="N", help="Use N documents at random.")] = None,
    seed: Annotated[int, Option(metavar="N", help="For --sample.")] = 0,
    allow_pickle: options.AllowPickle = False,
    quiet: options.Quiet = False,
) -> None:
    """Propose classes, and write them to a labels file to edit."""
    from hetnet.io.folders import is_folder, read_folder
    from hetnet.io.labels.write import check_labels_output
    from hetnet.teachers import check_teacher

    check_labels_output(out, replace=False)
    if classes is not None:
        check_count(classes, "classes", 1 if (labels or examples) and split is None else 2)
    if teacher is not None:
        check_teacher(teacher)
    taxonomy = None if labels is None else hetnet.read_labels(labels, encoding=encoding)
    if split is not None and taxonomy is not None:
        taxonomy.index(split, "The class to split")
    elif split is not None and not examples:
        raise InputError("--split needs the classes that it is one of. Give them with --labels.")
    source: Any = docs
    given: dict[str, Any] = {"text": text, "metadata": options.roles_of(metadata, global_, local), "links": links}
    given |= {"id": id, "examples": examples or None, "separators": options.separators_of(separator)}
    if is_folder(docs):  # A corpus folder gives its columns, but only --labels says which classes to keep.
        folder = read_folder(docs, allow_pickle, encoding=encoding)
        source, given = folder.table, folder.arguments(**given | {"labels": (), "examples": examples or {}})
    given |= {"labels": taxonomy, "allow_none": taxonomy is not None and len(taxonomy.leaves) == 1}
    graph = hetnet.read(source, target=target, encoding=encoding, sample=sample, seed=seed, **given)
    found = hetnet.discover(
        graph, classes=classes, tree=tree, split=split, teacher=teacher, encoder=encoder, device=device or "auto"
    )
    found.write(out)
    if not quiet:
        printing.discovery(found, out)
