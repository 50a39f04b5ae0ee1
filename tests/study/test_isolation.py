"""Nothing passes from one notebook to the next, or between a run and anyone else."""

import os
import tempfile
import urllib.error
import urllib.request
from contextlib import closing

import pytest
import zmq
from distributed import Client

from latentscale.study import load_results, load_study
from latentscale.study.cluster import local_cluster
from latentscale.study.jupyter import Kernels
from latentscale.study.runner import run_studies
from toy_study import COMMAND, started


def test_two_studies_each_get_their_own_input_module(toy):
    reading = 'note = Path(inputs["note"]).read_text() if inputs else None'
    toy.notebook.write_text(toy.notebook.read_text().replace(reading, "from helper import note"))
    studies = []
    for name in ("one", "two"):
        (toy.folder / f"{name}.py").write_text(f"note = {name!r}")
        toy.edit(inputs={"helper": f"{name}.py"})
        studies.append(load_study(toy.path.rename(toy.folder / f"{name}.yml")))
    run_studies([study.select() for study in studies], toy.results, workers=1)
    for study in studies:
        assert set(load_results(study.path, results=toy.results)["note"]) == {study.name}


@pytest.mark.parametrize(
    ("spoil", "is_reused"),
    [
        (
            "left = os.environ['LEFT'] = '1'; pandas.options.display.precision = 2\n"
            "numpy.random.seed(0); numpy.seterr(all='raise'); pathlib.Path('left').touch()",
            True,
        ),
        ("numpy.pi, builtins.left = 3, 1", False),
        ("ESTIMATORS.clear()", False),
    ],
)
def test_a_notebook_inherits_nothing_from_the_last(spoil, is_reused):
    imports = """
import builtins, os, pathlib, numpy, pandas
from latentscale.simulation.fitting import ESTIMATORS
"""
    check = """
assert numpy.pi > 3 and not hasattr(builtins, "left") and "LEFT" not in os.environ and ESTIMATORS
assert pandas.options.display.precision == 6 and not os.listdir() and "left" not in globals()
assert numpy.random.random() != numpy.random.RandomState(0).random()
assert numpy.geterr()["over"] == "warn"
"""
    processes = set()
    with closing(Kernels()) as kernels:
        for code in (spoil, check):
            # Code that mentions the environment would get a kernel to itself.
            with kernels.new(code=imports + spoil.replace("environ", "other")) as kernel:
                kernel.call(imports + code)
                processes.add(kernel.process.pid)
    assert (len(processes) == 1) == is_reused


def test_a_variable_set_before_an_import_holds_in_every_condition(toy):
    reading = 'note = Path(inputs["note"]).read_text() if inputs else None'
    setting = "os.environ['SCIPY_ARRAY_API'] = '1'\n"
    setting += "from scipy._lib._array_api import SCIPY_ARRAY_API as note"
    toy.notebook.write_text(toy.notebook.read_text().replace(reading, setting))
    run_studies([load_study(toy.path).select()], toy.results, workers=1)
    assert set(toy.load()["note"]) == {"1"}


def test_the_local_cluster_answers_no_one_without_its_certificate():
    with local_cluster(1, 1) as client:
        assert client.submit(abs, -1).result() == 1
        (worker, about), *_ = client.scheduler_info()["workers"].items()
        addresses = (client.scheduler.address, worker, about["nanny"])
        assert all(address.startswith("tls://127.0.0.1:") for address in addresses)
        with pytest.raises(OSError):
            Client(addresses[0].replace("tls", "tcp"), timeout=2, set_as_default=False)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for port in (client.cluster.scheduler.http_server.port, about["services"]["dashboard"]):
            for page in ("json/identity.json", "info/main/workers.html", "metrics", "health"):
                with pytest.raises(urllib.error.HTTPError, match="404"):
                    direct.open(f"http://127.0.0.1:{port}/{page}", timeout=10)


@pytest.mark.skipif(os.name != "posix", reason="uses POSIX permissions")
def test_a_kernels_sockets_are_in_a_private_folder_or_encrypted(tmp_path, monkeypatch):
    with closing(Kernels()) as kernels, kernels.new() as kernel:
        assert kernel.folder.stat().st_mode & 0o077 == 0
        assert kernel.transport == "tcp" or kernel.ip.startswith(str(kernel.folder))
    (long := tmp_path / ("ä" * 60)).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(long))
    with closing(Kernels()) as kernels:  # noqa: SIM117
        with kernels.new() as kernel, zmq.Context() as context, context.socket(zmq.SUB) as stranger:
            stranger.subscribe(b"")
            stranger.connect(f"tcp://{kernel.ip}:{kernel.iopub_port}")
            kernel.call("import time; time.sleep(0.5); print('private')")
            assert not stranger.poll(200)


def test_a_temporary_folder_with_a_long_name_beyond_ascii_works(toy):
    (long := toy.folder / ("ä" * 40) / ("結果" * 20)).mkdir(parents=True)
    line = [*COMMAND, *toy.arguments("--workers", "1")]
    with started(line, toy.folder / "log", {"TMPDIR": str(long)}) as run:
        assert run.wait(300) == 0
    toy.assert_right()
