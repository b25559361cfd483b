"""The helpers that several folders share, and the tests of those helpers."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
