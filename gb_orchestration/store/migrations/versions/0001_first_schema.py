"""The first schema."""

import importlib
import pkgutil

from alembic import op

from gb_orchestration import store
from gb_orchestration.store.schema import metadata

revision = "0001"
down_revision = None


def upgrade() -> None:
    for module in pkgutil.iter_modules(store.__path__):
        importlib.import_module(f"{store.__name__}.{module.name}")
    metadata.create_all(op.get_bind())
