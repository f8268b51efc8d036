"""Reads a failed job's log and says why it failed. Bytes go in, and a `Finding` comes out."""

from shunter.joblogs.finding import KINDS, Finding, Kind, Line, Location, in_files
from shunter.joblogs.matching import LogRule, check_rules
from shunter.joblogs.reader import LogReader, explain

__all__ = [
    "KINDS",
    "Finding",
    "Kind",
    "Line",
    "Location",
    "LogReader",
    "LogRule",
    "check_rules",
    "explain",
    "in_files",
]
