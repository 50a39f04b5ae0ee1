"""Set up `.venv` and run a task in it, on any system. It needs only Python.

    python make.py TASK [PROFILE=quick] [LAB_OPTIONS=...]

`make TASK` calls this. The tasks are the keys of `tasks`, and `constraints`, `pins` and `clean`.
"""

from __future__ import annotations  # so that an old Python gets as far as being told so

import os
import platform
import shlex
import shutil
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

VENV, PINS = Path(".venv"), Path("constraints.txt")
INTEL_MAC = "darwin-x86_64"
SYSTEMS = {
    "win-amd64": "x86_64-pc-windows-msvc",
    "darwin-arm64": "aarch64-apple-darwin",
    INTEL_MAC: "x86_64-apple-darwin",
    "linux-x86_64": "x86_64-manylinux_2_28",
    "linux-aarch64": "aarch64-manylinux_2_28",
}
"""Those for which every package has a wheel, each with uv's name for it."""

NO_COMPILER = ["--only-binary", ":all:", "--no-binary", "odfpy"]  # which is plain Python
PIP = ["pip", "install", "--quiet", "--disable-pip-version-check"]
UV = ["uv", "--quiet", "--system-certs", "pip"]


def tasks(profile: str, lab_options: list[str]) -> dict[str, tuple[str, list[list[str]]]]:
    """Each with the extra that it needs, and the modules that it runs."""
    build = ["latentscale", "build", "--profile", profile]
    lab = ["jupyterlab", "--LabApp.default_url=/lab/tree/notebooks/contents.ipynb", *lab_options]
    lint = [
        ["ruff", "check"],
        ["ruff", "format", "--check"],
        ["mypy"],
        ["lint-imports", "--no-cache"],
    ]
    return {
        "setup": ("book", []),
        "book": ("book", [build]),
        "pdf": ("pdf", [[*build, "--pdf"]]),
        "status": ("book", [["latentscale", "status", "--profile", profile]]),
        "lab": ("lab", [["latentscale", "notebooks", "--profile", profile], lab]),
        "from-lab": ("book", [["latentscale", "notebooks", "--to-book"], build]),
        "test": ("dev", [["pytest", "--numprocesses=auto", "--dist=worksteal"]]),
        "lint": ("dev", lint),
        "install": ("dev", [[*UV, "install", "--compile-bytecode", "uv"]]),
    }


def this_system() -> str:
    """As in `SYSTEMS`. On Windows, what counts is the processor that Python was built for."""
    return sysconfig.get_platform() if os.name == "nt" else f"{sys.platform}-{platform.machine()}"


def pythons(system: str) -> tuple[tuple[int, int], tuple[int, int]]:
    """The oldest and the newest version that have all the wheels there."""
    return (3, 11), (3, 13) if system == INTEL_MAC else (3, 14)


def obstacle(system: str, version: tuple[int, ...]) -> str:
    """Why the packages cannot be installed here, and what to do instead. Empty if they can."""
    first, last = pythons(system)
    oldest, newest, own = ("{}.{}".format(*one) for one in (first, last, version))
    if not first <= version <= last:
        other = f"py -{newest}" if system.startswith("win") else f"python{newest}"
        return (
            f"Here latentscale needs Python {oldest} to {newest}, and this is {own}. Get Python "
            f"{newest} from python.org and run `{other} make.py`, or get it from conda as "
            "book/guide/install.md shows."
        )
    if system in SYSTEMS:
        return ""
    if system.startswith("win"):
        return f"Install Python with the 64-bit installer for Intel and AMD, not that for {system}."
    return f"Some packages have no wheels for {system}. The systems are {', '.join(SYSTEMS)}."


def pins(system: str) -> list[str]:
    """The pinned numba has no wheel for an Intel Mac, which gets the newest versions that do."""
    return [] if system == INTEL_MAC else ["--constraint", str(PINS)]


def command(module: list[str], venv: Path = VENV) -> list[str]:
    scripts = venv.absolute() / ("Scripts" if os.name == "nt" else "bin")
    if module[0] == "lint-imports":  # which is no module
        return [str(scripts / module[0]), *module[1:]]
    return [str(scripts / "python"), "-m", *module]


def run(module: list[str], venv: Path = VENV) -> int:
    """Ctrl-C reaches the module too, which is left to end in its own way."""
    with subprocess.Popen(command(module, venv)) as process:
        while True:
            try:
                return process.wait()
            except KeyboardInterrupt:
                continue


def set_up(extra: str) -> None:
    """Install the library and an extra, unless that was done since the requirements changed."""
    done, changed = VENV / extra, max(f.stat().st_mtime for f in (PINS, Path("pyproject.toml")))
    if done.exists() and done.stat().st_mtime >= changed:
        return
    if not any(VENV.glob("*/pip*")):
        if reason := obstacle(this_system(), sys.version_info[:2]):
            sys.exit(reason)
        subprocess.run([sys.executable, "-m", "venv", "--clear", str(VENV)], check=True)
    print(f"Installing the packages into {VENV}", flush=True)
    wanted = [*NO_COMPILER, *pins(this_system()), "--editable", f".[book,{extra}]"]
    # uv is several times as fast as pip, but does not read pip's settings, such as a mirror.
    uv_failed = run([*PIP, "--constraint", str(PINS), "uv"]) or run([*UV, "install", *wanted])
    if uv_failed and run([*PIP, *wanted]):
        sys.exit("The installation failed for the reason above. See book/guide/install.md.")
    # The numerical kernels are compiled in the background, while the next command is starting.
    warm_up = command(["latentscale.estimators.warm_up", "ordinal"])
    subprocess.Popen(warm_up, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    for marker in (VENV / "book", done):
        marker.touch()


def check_pins() -> int:
    """Resolve the requirements for each system, at the oldest and the newest Python."""

    def fails(system: str, version: tuple[int, int]) -> bool:
        target = [
            "--python-platform",
            SYSTEMS[system],
            "--python-version",
            "{}.{}".format(*version),
        ]
        wanted = ["pyproject.toml", "--all-extras", *NO_COMPILER, *pins(system), *target]
        done = subprocess.run(command([*UV, "compile", *wanted]), stdout=subprocess.DEVNULL)
        print(system, target[-1], "has no solution" if done.returncode else "resolves")
        return bool(done.returncode)

    set_up("dev")
    targets = [(system, version) for system in SYSTEMS for version in pythons(system)]
    with ThreadPoolExecutor(4) as pool:
        return sum(pool.map(lambda pair: fails(*pair), targets))


def write_pins() -> int:
    """Pin the newest versions that pyproject.toml allows."""
    venv = Path("build", "pins")
    subprocess.run([sys.executable, "-m", "venv", "--clear", str(venv)], check=True)
    # A later soupsieve refuses Python 3.11.0 to 3.11.4.
    if status := run([*PIP, "--editable", ".[book,dev,lab,pdf]", "soupsieve<3", "uv"], venv):
        return status
    unlisted = ["--exclude-editable", "--exclude", "pip", "--exclude", "setuptools"]
    listing = command(["pip", "list", "--format=freeze", *unlisted], venv)
    heading = "# The versions that the book is built with. Regenerate with: make constraints\n"
    PINS.write_text(heading + subprocess.check_output(listing, text=True), encoding="utf-8")
    shutil.rmtree(venv)
    return 0


def clean() -> int:
    """Stored results stay: they are in results/."""
    for folder in ("_build", "build", "dist"):
        shutil.rmtree(folder, ignore_errors=True)
    return 0


def main(arguments: list[str]) -> int:
    os.chdir(Path(__file__).resolve().parent)
    # uv leaves Python to compile each module when it is first imported, which must then be kept.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    settings = {"PROFILE": "quick", "LAB_OPTIONS": ""}
    given = dict(one.split("=", 1) for one in arguments if "=" in one)
    chosen, values = [one for one in arguments if "=" not in one] or ["book"], {**settings, **given}
    known = tasks(values["PROFILE"], shlex.split(values["LAB_OPTIONS"], posix=os.name != "nt"))
    others = {"constraints": write_pins, "pins": check_pins, "clean": clean}
    if unknown := {*chosen, *given} - {*known, *others, *settings}:
        choices = ", ".join([*known, *others, *(f"{name}=..." for name in settings)])
        sys.exit(f"Unknown: {', '.join(sorted(unknown))}. The choices are {choices}")
    for task in chosen:
        if task in others and (status := others[task]()):
            return status
        if task in known:
            set_up(known[task][0])
            os.environ.update({"OPENBLAS_NUM_THREADS": "1"} if task == "test" else {})
            if status := next(filter(None, map(run, known[task][1])), 0):
                return status
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
