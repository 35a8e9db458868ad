"""The commands that label documents."""

import logging
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import hetnet
from hetnet.cli import options, printing, steps
from hetnet.cli.audit import audited_model, save_over
from hetnet.errors import InputError
from hetnet.methods import METHODS, check_method_name, method_class
from hetnet.teachers.specs import SHOWN_DOCUMENTS, check_teaching

logger = logging.getLogger("hetnet")


def classify(
    docs: options.Docs,
    out: options.Out,
    labels: options.Labels = None,
    target: options.Target = None,
    text: options.Text = None,
    metadata: options.Metadata = None,
    global_: options.Global = None,
    local: options.Local = None,
    links: options.Links = None,
    id: options.Id = None,
    keep: options.Keep = None,
    separator: options.Separators = None,
    encoding: options.Encoding = None,
    examples: options.Examples = None,
    weak_labels: options.WeakLabels = None,
    teacher: options.Teacher = None,
    ask: options.Ask = 0,
    agree: options.Agree = None,
    show: options.Show = SHOWN_DOCUMENTS,
    journal: options.Journal = None,
    described: Annotated[
        Path | None, Option("--write-labels", metavar="FILE", help="Write the described classes to a new file.")
    ] = None,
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
    device: options.Device = None,
    save: Annotated[Path | None, Option(metavar="DIR", help="Save the model, for `hetnet predict`.")] = None,
    sample: Annotated[int | None, Option(metavar="N", help="Fit on N documents at random; label all.")] = None,
    ray: options.Ray = None,
    allow_pickle: options.AllowPickle = False,
    report: options.Report = None,
    quiet: options.Quiet = False,
) -> None:
    """Fit a model to the documents and label them."""
    from hetnet.io.distributed.session import check_ray
    from hetnet.io.graph_file import is_graph
    from hetnet.io.labels.write import check_labels_output
    from hetnet.io.recipes import parse_settings, read_recipe

    method = check_method_name(method)
    chosen = parse_settings(settings or [])
    params = (read_recipe(recipe, method) if recipe else {}) | chosen
    inputs = [docs, labels, recipe, *(examples or ()), *(weak_labels or ())]
    # An option's value may be a file too, such as word vectors.
    inputs += [value for value in params.values() if isinstance(value, str)]
    if effort is not None and method != "auto":
        logger.warning("Only Auto has an effort, so --effort is ignored.")
        effort = None
    named = {"encoder": encoder, "seed": seed, "device": device, "effort": effort, "parent_below": parent_below}
    for name, value in (named | {"multi_label": multi_label or None}).items():
        if value is not None:
            if chosen.get(name, value) != value:
                raise InputError(f"--{name.replace('_', '-')} and --set {name}={chosen[name]} disagree. Keep one.")
            params[name] = value
    steps.check_outputs(inputs, out, report=report, save=save, encoder=str(params.get("encoder", "")))
    check_teaching(teacher, ask, agree, show)
    steps.check_apart({"--out": out, "--report": report, "--write-labels": described, "--journal": journal})
    steps.check_journal(journal, save)
    if described:
        check_labels_output(described, replace=False)
    roles = options.roles_of(metadata, global_, local)
    given: dict[str, Any] = {"text": text, "metadata": roles, "id": id, "links": links, "keep": keep or ()}
    given |= {"labels": labels, "examples": examples or None, "separators": options.separators_of(separator)}
    if ray is not None:
        check_ray(ray)
    steps.check_classes(docs, labels, examples)
    with steps.collected_warnings() as notices, ExitStack() as stack:
        source, given = (
            (docs, given)
            if sample is None or target or is_graph(docs)
            else _rereadable(docs, given, allow_pickle, encoding)
        )
        given |= {"allow_none": allow_none, "allow_pickle": allow_pickle, "encoding": encoding}
        graph = hetnet.read(
            source, target=target, weak_labels=weak_labels, sample=sample, seed=params.get("seed", 0), **given
        )
        # These modules import torch, which has to wait until the input is checked.
        from hetnet.io.distributed.model_transfer import encoding_on
        from hetnet.io.distributed.workers import connected
        from hetnet.io.streaming.predict import write_labels
        from hetnet.io.streaming.validate import scan

        model = method_class(method)().set_params(**params)
        if save:
            audited_model(save, graph)  # This raises before the fit.
        everything = None if sample is None else scan(source, graph.schema, encoding=encoding)
        cluster = stack.enter_context(connected(ray, model.device))
        with encoding_on(cluster):
            model.fit(graph, teacher=teacher, ask=ask, agree=agree, show=show, journal=journal)
        if save:
            save_over(model, save)
        if described:
            hetnet.write_labels(model.taxonomy_, described)
        predictions = model.predict(graph)
        if everything is None or everything.rows == len(predictions):
            steps.write_predictions(predictions, out, quiet, model)
        else:
            logger.info("Fitted on %s of the %s documents.", f"{len(predictions):,}", f"{everything.rows:,}")
            tally = write_labels(model, everything, out, cluster, graph["doc"].row[: len(predictions)].numpy())
            if not quiet:
                printing.summary(tally, out, model)
    steps.write_report(report, model, None, predictions, docs.name, notices)


def _rereadable(docs: Path, given: dict[str, Any], allow_pickle: bool, encoding: str | None) -> tuple[Any, Any]:
    """Return the documents in a form that --sample can read twice, and the arguments for `hetnet.read`."""
    from hetnet.io.folders import is_folder, read_folder
    from hetnet.io.read import named_columns
    from hetnet.io.tables import rereadable

    if not is_folder(docs):
        return rereadable(docs, named_columns(given), encoding=encoding), given
    source = read_folder(docs, allow_pickle, encoding=encoding)
    return source.table, source.arguments(**given)


def predict(
    model: options.Model,
    docs: options.Docs,
    out: options.Out,
    keep: options.Keep = None,
    encoding: options.Encoding = None,
    encoder: options.MovedEncoder = None,
    device: options.Device = None,
    ray: options.Ray = None,
    allow_pickle: options.AllowPickle = False,
    report: options.Report = None,
    quiet: options.Quiet = False,
) -> None:
    """Label new documents with a saved model, a batch at a time."""
    from hetnet.graph.table.cells import as_texts
    from hetnet.io.distributed.session import check_ray
    from hetnet.io.folders import is_folder

    steps.check_outputs([docs], out, report=report, model=model, encoder=encoder)
    in_memory = bool(report) or is_folder(docs)
    if ray is not None:
        if in_memory:
            what = "--report needs all documents in memory" if report else f"{docs} is a corpus folder"
            raise InputError(f"{what}, so it is labelled on this machine. Leave out --ray.")
        check_ray(ray)
    with steps.collected_warnings() as notices:
        local = "cpu" if ray else device  # With Ray, only the workers need the device.
        fitted, table = steps.open_model(model, docs, local, encoder, allow_pickle, encoding, in_memory)
        if not in_memory:
            fitted.set_params(device=device or "auto")
            tally = hetnet.predict_file(fitted, docs, out, keep=keep, ray=ray, encoding=encoding)
            return None if quiet else printing.summary(tally, out)
        predictions = fitted.predict(table, keep=keep)
    if is_folder(docs):  # The folder's gold labels and out.txt use its own ids, even if the model has no id column.
        predictions = replace(predictions, ids=as_texts(table["id"]))
    steps.write_predictions(predictions, out, quiet)
    steps.write_report(report, fitted, table, predictions, docs.name, notices)
