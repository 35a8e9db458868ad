"""The command that shows what a file holds."""

import logging

from hetnet.cli.options import AllowPickle, Docs, Encoding


def inspect(docs: Docs, encoding: Encoding = None, allow_pickle: AllowPickle = False) -> None:
    """Show a file's columns, its graph and a command to try."""
    from hetnet.analysis import inspect as survey
    from hetnet.cli import printing
    from hetnet.io.folders import is_folder, read_folder

    if is_folder(docs):
        printing.folder(read_folder(docs, allow_pickle, encoding=encoding), docs, allow_pickle)
        return
    logging.getLogger("hetnet").setLevel(logging.WARNING)
    printing.survey(survey.inspect(docs, encoding=encoding), docs)
