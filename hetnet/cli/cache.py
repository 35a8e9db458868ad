"""The command that shows and clears the cache."""

from typing import Annotated

from typer import Option, echo


def cache(clear: Annotated[bool, Option("--clear", help="Delete the cached encoder outputs.")] = False) -> None:
    """Show where encoder outputs are cached, and how much."""
    from hetnet.text.cache import cache_files, cache_folder, cache_limit, clear_cache

    if clear:
        echo(f"Freed {clear_cache() / 1e6:,.1f} MB.")
    size = sum(stat.st_size for stat in cache_files(cache_folder()).values())
    echo(f"{cache_folder()} holds {size / 1e6:,.1f} MB, of at most {cache_limit() / 1e6:,.0f}.")
