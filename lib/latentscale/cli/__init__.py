"""The `latentscale` command. Command modules import what is heavy inside their functions."""

import sys
from io import TextIOWrapper
from typing import Annotated

import typer

from latentscale import __version__
from latentscale.cli.models import compare, fit
from latentscale.cli.planning import advise
from latentscale.cli.studies import build, export, init, notebooks, run, status, verify
from latentscale.errors import LatentScaleError
from latentscale.memory import collect_seldom

COMMANDS = (fit, compare, advise, run, verify, status, export, build, notebooks, init)


def create_app() -> typer.Typer:
    """The application, with every command in `COMMANDS`."""
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_options)
    for command in COMMANDS:
        app.command()(command)
    return app


def main(arguments: list[str] | None = None) -> None:
    """Run a command and exit. An error in the input is printed without a traceback."""
    if arguments is None:  # the process is the command's own
        arguments = sys.argv[1:]
        collect_seldom()
    if isinstance(sys.stdout, TextIOWrapper):  # a label or a path may not suit its encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = arguments or ["--help"]
    try:
        sys.exit(create_app()(arguments, prog_name="latentscale", standalone_mode=False) or 0)
    except typer.TyperException as error:  # a fault in the command line itself
        print(f"Error: {error.format_message()}", file=sys.stderr)
        sys.exit(2)
    except LatentScaleError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"latentscale {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Multilevel models for binary and ordinal outcomes, and the studies and book about them."""
