"""Every public name, member, argument, flag, config key and route of fa08096 still exists."""

import re
from pathlib import Path

import pytest

from tests.compat.surface import look_up, other_names

LISTING = (Path(__file__).parent / "fa08096/surface.txt").read_text().splitlines()


def positional(listed):
    stars = [index for index, name in enumerate(listed) if name.startswith("*")]
    return [name.rstrip("=") for name in listed[: min(stars, default=None)]]


def accepts_the_same_calls(old, new):
    was, now = positional(old), positional(new)
    kept = all(each == "*" or each in new or f"{each}=" in new for each in old)
    added = [each for each in new if each not in old and not each.startswith("*")]
    return kept and now[: len(was)] == was and all(each.endswith("=") for each in added)


@pytest.mark.parametrize(
    ("old", "new", "accepts"),
    [
        ("a b=", "a= b= c= * d=", True),
        ("a * b=", "a b=", True),
        ("a b", "b a", False),
        ("a b=", "a b", False),
        ("a", "a b", False),
        ("a b=", "a * b=", False),
        ("a **more", "a", False),
    ],
)
def test_how_signatures_are_compared(old, new, accepts):
    assert accepts_the_same_calls(old.split(), new.split()) is accepts


def test_every_name_member_and_argument_is_still_there():
    entries = [re.fullmatch(r"python ([^(]+)(?:\((.*)\))?", line) for line in LISTING]
    entries = [each for each in entries if each]
    assert len(entries) > 500
    broken = []
    for line, path, listed in (each.group(0, 1, 2) for each in entries):
        try:
            now = look_up(path)
        except AttributeError:
            broken.append(f"{line} is gone")
            continue
        old = listed.replace(",", "").split() if listed is not None else None
        if old is not None and (now is None or not accepts_the_same_calls(old, now)):
            broken.append(f"{line} now takes {now}")
    assert broken == []


def test_every_flag_key_variable_and_route_is_still_there():
    released = {line for line in LISTING if not line.startswith("python ")}
    kinds = {line.split()[0] for line in released}
    assert kinds == {"command", "config", "variable", "fixture", "route", "metric", "comment"}
    assert released - other_names() == set()
