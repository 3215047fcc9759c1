"""Waits for the search index, with a progress bar on a terminal."""

import sys

from gateway.tools.catalog import Catalog

_WIDTH = 30


def embed_with_progress(catalog: Catalog) -> None:
    def draw(done: int, total: int) -> None:
        bar = ("#" * (_WIDTH * done // max(total, 1))).ljust(_WIDTH, "-")
        print(
            f"\rIndexing the tools, once [{bar}] {done}/{total}",
            end="\n" if done >= total else "",
            file=sys.stderr,
            flush=True,
        )

    catalog.embed(draw if sys.stderr.isatty() else None)
