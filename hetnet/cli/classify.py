"""The commands that label documents."""

import logging
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from hetnet.cli.options import (
    AllowPickle,
    Device,
    Docs,
    Encoding,
    Examples,
    Keep,
    Labels,
    Model,
    Moved,
    Out,
    Quiet,
    Ray,
    Report,
    Separators,
    check_beside_encoder,
    check_save,
    column,
    finish,
    finish_report,
    noting,
    open_model,
    separators_of,
    start,
    start_report,
)
from hetnet.errors import InputError
from hetnet.methods import METHODS, check_method_name, method_class
from hetnet.storage.manifest import MANIFEST

logger = logging.getLogger("hetnet")


def classify(
    docs: Docs,
    out: Out,
    labels: Labels = None,
    text: Annotated[list[str] | None, column("A column of text. Repeatable; by default 'text'.")] = None,
    metadata: Annotated[list[str] | None, column("A column such as user or tags. Repeatable.")] = None,
    global_: Annotated[list[str] | None, column("Metadata that causes a document: user, product.", "--global")] = None,
    local: Annotated[list[str] | None, column("Metadata that describes a document: tags.")] = None,
    links: Annotated[str | None, column("The ids of the documents that each cites or answers.")] = None,
    id: Annotated[str | None, column("The documents' ids; by default rows are numbered from 0.")] = None,
    keep: Keep = None,
    separator: Separators = None,
    encoding: Encoding = None,
    examples: Examples = None,
    allow_none: Annotated[bool, Option("--allow-none", help="Add the class 'none', for what fits no other.")] = False,
    multi_label: Annotated[bool, Option("--multi-label", help="List several paths where they apply.")] = False,
    parent_below: Annotated[
        float | None, Option(metavar="P", help="Give the parent of a class less likely than P.")
    ] = None,
    effort: Annotated[str | None, Option(metavar="fast|best", help="best adds a larger encoder to Auto.")] = None,
    method: Annotated[str, Option(metavar="NAME", help=f"One of: {', '.join(METHODS)}.")] = "auto",
    recipe: Annotated[str | None, Option(metavar="paper|FILE", help="The method's options, as TOML.")] = None,
    settings: Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="One option. Repeatable.")] = None,
    encoder: Annotated[str | None, Option(metavar="NAME|FOLDER", help="The method's pretrained model.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="For --sample, and methods that draw at random.")] = None,
    device: Device = None,
    save: Annotated[Path | None, Option(metavar="DIR", help="Save the model, for `hetnet predict`.")] = None,
    sample: Annotated[int | None, Option(metavar="N", help="Fit on N documents at random; label all.")] = None,
    ray: Ray = None,
    allow_pickle: AllowPickle = False,
    report: Report = None,
    quiet: Quiet = False,
) -> None:
    """Fit a model to the documents and label them."""
    from hetnet.io.distributed.session import check_ray
    from hetnet.io.read import read
    from hetnet.io.recipes import parse_settings, read_recipe

    inputs = [docs, labels, recipe, *(examples or ())]
    start(out, inputs, quiet)
    start_report(report, [*inputs, out], [save])
    if save:
        check_save(save, out)
    method = check_method_name(method)
    chosen = parse_settings(settings or [])
    options = (read_recipe(recipe, method) if recipe else {}) | chosen
    start(out, [value for value in options.values() if isinstance(value, str)], quiet)  # such as word vectors
    if effort is not None and method != "auto":
        logger.warning("Only Auto has an effort, so --effort is ignored.")
        effort = None
    named = {"encoder": encoder, "seed": seed, "device": device, "effort": effort, "parent_below": parent_below}
    for name, value in (named | {"multi_label": multi_label or None}).items():
        if value is not None:
            if chosen.get(name, value) != value:
                raise InputError(f"--{name.replace('_', '-')} and --set {name}={chosen[name]} disagree. Keep one.")
            options[name] = value
    check_beside_encoder(str(options.get("encoder", "")), out)
    if both := set(global_ or []) & set(local or []):
        raise InputError(f"The column {both.pop()!r} is given as --global and as --local. Choose one.")
    roles: dict[str, Any] = dict.fromkeys(metadata or [])
    roles |= dict.fromkeys(global_ or [], "global") | dict.fromkeys(local or [], "local")
    columns: dict[str, Any] = {"text": text, "metadata": roles, "id": id, "links": links, "keep": keep or ()}
    if ray is not None:
        check_ray(ray)
    with noting() as notices, ExitStack() as stack:
        given = {"labels": labels, "examples": examples or None, "separators": separators_of(separator), **columns}
        source, given = (docs, given) if sample is None else _read_twice(docs, given, allow_pickle, encoding)
        given |= {"allow_none": allow_none, "allow_pickle": allow_pickle, "encoding": encoding}
        graph = read(source, sample=sample, seed=options.get("seed", 0), **given)
        from hetnet.cli import printing
        from hetnet.io.distributed.model_transfer import encoding_on
        from hetnet.io.distributed.workers import connected
        from hetnet.io.streaming.predict import write_labels
        from hetnet.io.streaming.validate import scan

        model = method_class(method)().set_params(**options)
        everything = None if sample is None else scan(source, graph.schema, encoding=encoding)
        cluster = stack.enter_context(connected(ray, model.device))
        with encoding_on(cluster):
            model.fit(graph)
        if save:
            model.save(save)
        predictions = model.predict(graph)
        if everything is None or everything.rows == len(predictions):
            finish(predictions, out, quiet, model)
        else:
            logger.info("Fitted on %s of the %s documents.", f"{len(predictions):,}", f"{everything.rows:,}")
            tally = write_labels(model, everything, out, cluster, graph["doc"].row[: len(predictions)].numpy())
            if not quiet:
                printing.summary(tally, out, model)
    finish_report(report, model, None, predictions, docs.name, notices)


def _read_twice(
    docs: Path, given: dict[str, Any], allow_pickle: bool, encoding: str | None
) -> tuple[Any, dict[str, Any]]:
    """The documents in a form that can be read again, and the arguments for `read`."""
    from hetnet.io.folders import is_folder, read_folder
    from hetnet.io.read import named_columns
    from hetnet.io.tables import rereadable

    if not is_folder(docs):
        return rereadable(docs, named_columns(given), encoding=encoding), given
    source = read_folder(docs, allow_pickle, encoding=encoding)
    return source.table, source.arguments(**given)


def predict(
    model: Model,
    docs: Docs,
    out: Out,
    keep: Keep = None,
    encoding: Encoding = None,
    encoder: Moved = None,
    device: Device = None,
    ray: Ray = None,
    allow_pickle: AllowPickle = False,
    report: Report = None,
    quiet: Quiet = False,
) -> None:
    """Label new documents with a saved model, a batch at a time."""
    from hetnet.cli import printing
    from hetnet.graph.table.cells import as_texts
    from hetnet.io.distributed.session import check_ray
    from hetnet.io.folders import is_folder

    start(out, [docs, model / MANIFEST], quiet)
    start_report(report, [docs, out], [model])
    check_beside_encoder(encoder, out)
    whole = bool(report) or is_folder(docs)
    if ray is not None:
        if whole:
            what = "--report needs all documents in memory" if report else f"{docs} is a corpus folder"
            raise InputError(f"{what}, so it is labelled on this machine. Leave out --ray.")
        check_ray(ray)
    with noting() as notices:
        # With Ray, only the workers need the device.
        fitted, table = open_model(model, docs, "cpu" if ray else device, encoder, allow_pickle, encoding, whole)
        if not whole:
            from hetnet.io.streaming.predict import predict_file

            fitted.set_params(device=device or "auto")
            tally = predict_file(fitted, docs, out, keep=keep, ray=ray, encoding=encoding)
            return None if quiet else printing.summary(tally, out)
        predictions = fitted.predict(table, keep=keep)
    if is_folder(docs):  # its gold labels and its out.txt go by its own ids, even if the model has none
        predictions = replace(predictions, ids=as_texts(table["id"]))
    finish(predictions, out, quiet)
    finish_report(report, fitted, table, predictions, docs.name, notices)
