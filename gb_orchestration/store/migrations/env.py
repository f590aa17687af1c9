"""Runs the migrations on the connection that `Database` opened."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table="gb_version")
context.run_migrations()
