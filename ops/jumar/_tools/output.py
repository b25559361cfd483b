"""Prints the commands' tables, JSON and progress, and defines the error that ends a command."""

import importlib.util
import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from rich import box
from rich.console import Console
from rich.progress import track
from rich.table import Table

from jumar._runtime.errors import DeviceError

Item = TypeVar("Item")

SIMULATED_BASIS = "as simulated on this host, which says nothing about an NPU's speed"


class CommandError(Exception):
    def __init__(self, message: str, status: int = 2) -> None:
        super().__init__(message)
        self.status = status


@contextmanager
def as_command_errors() -> Iterator[None]:
    """A call that is refused ends the command with status 2, and a kernel's fault with 1."""
    try:
        yield
    except ValueError as error:
        raise CommandError(str(error)) from error
    except MemoryError as error:
        raise CommandError(f"out of memory: {error}") from error
    except DeviceError:
        raise
    except RuntimeError as error:
        raise CommandError(str(error), status=1) from error


def require_package(package: str) -> None:
    if importlib.util.find_spec(package) is None:
        raise CommandError(f"this needs {package}: pip install {package}")


def check_writable(option: str, path: Path) -> None:
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise CommandError(f"{option}: cannot write {path}")


def check_plot_path(path: Path) -> None:
    require_package("matplotlib")
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise CommandError(f"--plot must end in .png, .svg or .pdf, got {path}")
    check_writable("--plot", path)


def new_table(title: str, labels: Sequence[str], figures: Sequence[str] = ()) -> Table:
    table = Table(
        title=title,
        title_justify="left",
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        collapse_padding=True,
    )
    for label in labels:
        table.add_column(label, overflow="fold")
    for figure in figures:
        table.add_column(figure, justify="right", overflow="fold")
    return table


def show(*items: Table | str) -> None:
    # A file or pipe has no width to keep to.
    width = None if sys.stdout.isatty() else 200
    console = Console(width=width, markup=False, emoji=False, highlight=False)
    for item in items:
        if isinstance(item, str):
            print(item)  # rich would wrap a long path, and expand its tabs.
        else:
            console.print(item)


def show_json(data: Any) -> None:
    print(json.dumps(data, indent=1, allow_nan=False))


def with_progress(items: Sequence[Item], verb: str) -> Iterator[Item]:
    """Progress goes to stderr, and has no thread of its own that could disturb a timing."""
    if sys.stderr.isatty() and items:
        yield from track(
            items, verb, console=Console(stderr=True), auto_refresh=False, transient=True
        )
        return
    step = max(1, len(items) // 10)
    for index, item in enumerate(items):
        if index % step == 0:
            print(f"{verb} {index + 1} of {len(items)}", file=sys.stderr)
        yield item
