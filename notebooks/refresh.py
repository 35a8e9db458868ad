"""Run the notebooks and save their outputs in them, with each plot as a PNG, since GitHub runs no scripts.

    python notebooks/refresh.py [NOTEBOOK ...]

Needs the `dev` extra, and Chrome or Chromium. Look at the pictures afterwards, and check the prose against them.
"""

import base64
import io
import os
import sys
from pathlib import Path

import kaleido
import nbclient
import nbformat
from PIL import Image

from hetnet.storage.atomic import replacing

PLOT = "application/vnd.plotly.v1+json"
WIDTH, SCALE = 900, 1.5


def refresh(path: Path) -> None:
    notebook = nbformat.read(path, as_version=4)
    client = nbclient.NotebookClient(notebook, record_timing=False, coalesce_streams=True)
    client.execute(cwd=path.parent, env=os.environ | {"PLOTLY_RENDERER": "plotly_mimetype"})
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        # Progress bars and notices go to standard error.
        cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
        for output in cell.outputs:
            if PLOT in output.get("data", ()):
                output.update(picture(output.data[PLOT]))
    notebook.metadata.language_info = {"name": "python"}
    with replacing(path) as temporary:
        nbformat.write(notebook, temporary)


def picture(figure: dict) -> dict:
    """An output's data and metadata. The figure's title stands in where images aren't shown."""
    layout = figure["layout"]
    size = {"width": WIDTH, "height": layout["height"], "scale": SCALE}
    png = kaleido.calc_fig_sync(figure, {"format": "png", **size}, kopts={"mathjax": False})  # MathJax is online
    small = io.BytesIO()
    Image.open(io.BytesIO(png)).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE).save(small, "png")
    data = {"image/png": base64.b64encode(small.getvalue()).decode(), "text/plain": layout["title"]["text"]}
    return {"data": data, "metadata": {"image/png": {"width": WIDTH}}}


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:] or sorted(Path(__file__).parent.glob("*.ipynb"))):
        refresh(path)
        print(f"{path.name}: {path.stat().st_size / 1000:.0f} kB")
