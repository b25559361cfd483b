"""Defines a line of the output of `jumar doctor`."""

from dataclasses import dataclass
from typing import Literal

Status = Literal["ok", "note", "problem"]


@dataclass(frozen=True)
class Finding:
    subject: str
    status: Status
    detail: str
    cure: str = ""

    @classmethod
    def of_error(cls, subject: str, status: Status, error: Exception) -> "Finding":
        detail, _, cure = str(error).partition(" Cure: ")
        return cls(subject, status, detail, cure)
