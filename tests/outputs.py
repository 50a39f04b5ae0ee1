"""Execute chapters, and read what they show."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from latentscale.study.jupyter import Kernels, NotebookError

JUPYTEXT_HEADER = """\
---
jupytext:
  text_representation: {extension: .md, format_name: myst}
kernelspec: {name: python3, display_name: Python 3, language: python}
---
"""


def chapter(code, title="A page"):
    """The source of a page with one cell."""
    return (
        "---\nfile_format: mystnb\nkernelspec: {name: python3, display_name: Python 3}\n---\n"
        f"# {title}\n\n```{{code-cell}} ipython3\n{code}\n```\n"
    )


def execute(notebooks, variables):
    """Run each of {name: notebook} in an empty folder. Returns the errors."""

    def run(name):
        try:
            with kernels.new(variables=variables, code=str(notebooks[name].cells)) as kernel:
                kernel.run(notebooks[name])
        except NotebookError as error:
            return f"{name}: {error}"
        return None

    with closing(Kernels()) as kernels, ThreadPoolExecutor(2) as threads:
        return list(filter(None, threads.map(run, notebooks)))


def shown(notebook, kind):
    """The outputs of one type, such as "text/html", without their images."""
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", ()))
    texts = (output.get("data", {}).get(kind) for output in outputs)
    return [re.sub(r"<img [^>]*>", "", text) for text in texts if text]
