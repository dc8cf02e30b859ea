"""Run the vignettes as notebooks, and write them into the manual with their output and figures."""

import argparse
import shutil
from pathlib import Path

import jupytext
from nbconvert import MarkdownExporter
from nbconvert.preprocessors import ExecutePreprocessor
from nbconvert.writers import FilesWriter
from nbformat.v4 import new_code_cell

HERE = Path(__file__).resolve().parent
SETUP = """
%matplotlib inline
%config InlineBackend.figure_formats = ["png"]
import warnings, pandas, plotnine
pandas.set_option("display.notebook_repr_html", False, "display.width", 100)
plotnine.options.figure_format, plotnine.options.dpi = "png", 80
warnings.formatwarning = lambda message, category, *where: f"{category.__name__}: {message}\\n"
warnings.filterwarnings("ignore", "IProgress")
"""


def render(script: Path, folder: Path) -> None:
    """Write `script` to `folder` as Markdown. A failing cell, such as its check, raises."""
    notebook = jupytext.read(script)
    notebook.cells.insert(0, new_code_cell(SETUP))
    ExecutePreprocessor(timeout=900, kernel_name="python3").preprocess(notebook)
    del notebook.cells[0]
    resources = {"output_files_dir": script.stem, "unique_key": "figure"}
    text, resources = MarkdownExporter().from_notebook_node(notebook, resources)
    shutil.rmtree(folder / script.stem, ignore_errors=True)
    FilesWriter(build_directory=str(folder)).write(text, resources, script.stem)


def main() -> None:
    names = sorted(path.stem for path in HERE.glob("*.py") if path.stem != "render")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=names, help=f"any of {', '.join(names)}")
    parser.add_argument("--output", type=Path, default=HERE.parent / "docs" / "vignettes")
    options = parser.parse_args()
    for name in options.names:
        print(name, flush=True)
        render(HERE / f"{name}.py", options.output)


if __name__ == "__main__":
    main()
