from textwrap import dedent

import pytest

from shunter.config import CONFIG_PATH, parse_config
from shunter.migrate import Checkout, plan_migration
from shunter.workflows import parse_workflow


class Project:
    """A checkout in a temporary folder. A bare file name means a workflow."""

    def __init__(self, root):
        self.root = root

    def path(self, name):
        return self.root / (name if "/" in name else f".github/workflows/{name}")

    def add(self, name, text):
        self.path(name).parent.mkdir(parents=True, exist_ok=True)
        data = text if isinstance(text, bytes) else dedent(text).lstrip("\n").encode()
        self.path(name).write_bytes(data)

    def text(self, name):
        return self.path(name).read_bytes().decode()

    def workflow(self, name):
        return parse_workflow(self.path(name).read_bytes(), name)

    def files(self):
        return {file: file.read_bytes() for file in self.root.rglob("*") if file.is_file()}

    @property
    def config(self):
        return parse_config(self.text(CONFIG_PATH))

    def migrate(self, **options):
        """Writes the migration, and insists that a second one changes nothing."""
        checkout = Checkout(self.root)
        migration = plan_migration(checkout, **options)
        checkout.write(migration.changes)
        assert plan_migration(Checkout(self.root), **options).changes == []
        return migration

    def convert(self, **options):
        migration = self.migrate(**options)
        assert migration.left == {}
        return migration

    def reason(self, name="ci.yml"):
        """Why the workflow is left, having checked that at most it was routed."""
        before = self.files()
        migration = self.migrate()
        assert self.files() == before or (migration.routed and not migration.converted)
        return migration.left[name][0]


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
