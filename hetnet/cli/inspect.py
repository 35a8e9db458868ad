"""The command that shows what a file holds."""

import logging

import hetnet
from hetnet.cli import options, printing


def inspect(docs: options.Docs, encoding: options.Encoding = None, allow_pickle: options.AllowPickle = False) -> None:
    """Show a file's columns, its graph and a command to try."""
    from hetnet.io.folders import is_folder, read_folder

    if is_folder(docs):
        printing.folder(read_folder(docs, allow_pickle, encoding=encoding), docs, allow_pickle)
        return
    logging.getLogger("hetnet").setLevel(logging.WARNING)
    printing.survey(hetnet.inspect(docs, encoding=encoding), docs)
