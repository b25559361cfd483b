"""Implements `jumar build cuda`."""

import argparse
from pathlib import Path

from jumar._toolchains.cuda import toolkit
from jumar._toolchains.cuda.build import ARCHITECTURES, Build
from jumar._tools.output import show, show_json

OPTIONS = ("toolkit",)


def add_arguments(parser: argparse._ArgumentGroup) -> None:
    parser.add_argument("--toolkit", type=Path, metavar="DIR", help="the folder with bin/nvcc")


def run(arguments: argparse.Namespace) -> int:
    build, gpu = Build(toolkit.find_nvcc(arguments.toolkit)), toolkit.find_gpu()
    if gpu:
        gpu.require_supported()
    build.ensure()
    if gpu:
        build.on(gpu).accept()
    if arguments.json:
        show_json(
            {
                "nvcc": build.nvcc.version,
                "architectures": ARCHITECTURES,
                "folder": str(build.folder),
                "gpu": gpu and gpu.name,
                "checked": gpu is not None,
            }
        )
    else:
        show(
            f"Built for {' and '.join(ARCHITECTURES)} with nvcc {build.nvcc.version}, in",
            str(build.folder),
            f"It passed its check on the {gpu.name}."
            if gpu
            else "This machine has no GPU, so it will be checked at first use.",
        )
    return 0
