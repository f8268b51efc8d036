"""What holds for the README and every page."""

import re
from pathlib import Path

import pytest

from shunter import App, Config, describe_commands
from shunter.config import parse_config
from shunter.manifest import load_manifest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "benchmarks/README.md", *sorted((ROOT / "docs").glob("*.md"))]


def read(name):
    return (ROOT / name).read_text(encoding="utf-8")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", read(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), anchor


def test_the_readme_lists_every_page():
    paths = [page.relative_to(ROOT).as_posix() for page in PAGES[1:]]
    assert [path for path in paths if f"({path})" not in read("README.md")] == []


@pytest.mark.parametrize("page", ["README.md", "docs/checks.md", "docs/commands.md"])
def test_example_configs_are_valid(page):
    examples = re.findall(r"```yaml\n(.*?)```", read(page), re.DOTALL)
    assert examples
    assert all(parse_config(text) != Config() for text in examples)


def test_the_commands_page_holds_the_table_that_help_replies_with():
    commands = App.with_installed_handlers().commands.values()
    assert describe_commands(commands, Config().commands) in read("docs/commands.md")


def test_the_security_page_explains_exactly_the_permissions_asked_for():
    listed = re.findall(r"^\| `(\w+): (read|write)` \|", read("docs/security.md"), re.MULTILINE)
    assert dict(listed) == load_manifest()["default_permissions"]


def test_the_readme_gives_the_steps_that_the_first_install_test_follows():
    block = re.search(r"## Run it.*?```sh\n(.*?)```", read("README.md"), re.DOTALL)[1]
    steps = read("docs/install.md").partition("## Steps")[2].partition("\n## ")[0]
    commands = [line.partition(" #")[0].strip() for line in block.splitlines()]
    assert commands == [each.strip() for each in re.findall(r"```sh\n(.*?)```", steps, re.DOTALL)]
