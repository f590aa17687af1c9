import importlib
import pkgutil
from pathlib import Path

from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from gb_orchestration import store
from gb_orchestration.store.database import REVISION
from gb_orchestration.store.schema import metadata


def test_the_migrations_build_the_tables_that_the_code_declares(folder):
    for module in pkgutil.iter_modules(store.__path__):
        importlib.import_module(f"{store.__name__}.{module.name}")
    with folder.database.read() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "gb_version"})
        assert compare_metadata(context, metadata) == []


def test_the_revision_that_is_expected_is_the_latest():
    assert ScriptDirectory(Path(store.__file__).parent / "migrations").get_current_head() == REVISION
