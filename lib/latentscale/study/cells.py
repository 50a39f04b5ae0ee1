"""Inside a kernel: execute a condition's cells, and keep their outputs as a notebook has them.

A kernel's messages for each cell and output would cost more than most conditions' fits.
"""

import base64
import json
import time
import traceback
from pathlib import Path
from typing import Any

from IPython import get_ipython
from IPython.utils.capture import capture_output

from latentscale.study.rows import hand_over


def execute(notebook: str, reports: int, order: str, folder: str) -> None:
    """Leave `rows.parquet` in `folder`, and `executed.json` even if a cell raises.

    The rows are taken before the last cells, which only report. `order` is for `hand_over`.
    """
    content, started = json.loads(notebook), time.time()
    cells, computing = content["cells"], len(content["cells"]) - reports
    try:
        _run(cells[:computing])
        asked = json.loads(order) | {"seconds": time.time() - started}
        Path(folder, "rows.parquet").write_bytes(
            hand_over(get_ipython().user_ns.get("results"), asked)
        )
        _run(cells[computing:])
    finally:
        text = json.dumps(content, default=lambda image: base64.b64encode(image).decode())
        Path(folder, "executed.json").write_text(text, encoding="utf-8")


def _run(cells: list[dict[str, Any]]) -> None:
    shell = get_ipython()
    for cell in (cell for cell in cells if cell["cell_type"] == "code"):
        cell["execution_count"], cell["outputs"] = shell.execution_count, []
        with capture_output() as captured:
            result = shell.run_cell(cell["source"], store_history=True)
        streams = {"stdout": captured.stdout, "stderr": captured.stderr}
        for name, text in streams.items():
            cell["outputs"] += [{"output_type": "stream", "name": name, "text": text}] * bool(text)
        for shown in captured.outputs:
            data = {"data": shown.data, "metadata": shown.metadata}
            cell["outputs"].append({"output_type": "display_data", **data})
        if error := result.error_before_exec or result.error_in_exec:
            about = {"ename": type(error).__name__, "evalue": str(error)}
            lines = traceback.format_exception(error)
            cell["outputs"].append({"output_type": "error", "traceback": lines, **about})
            raise error
