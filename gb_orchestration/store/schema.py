"""The tables that every eval shares. Each eval's own tables are beside their queries, on the same metadata."""

import sqlalchemy as sa

metadata = sa.MetaData()

# SQLite numbers rows by itself only under the name INTEGER.
ROW_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

runs = sa.Table(
    "eval_runs",  # Dagster may share the database, and has a table named runs
    metadata,
    sa.Column("kind", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("manifest", sa.JSON, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
)

judgings = sa.Table(
    "judgings",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("run", sa.Text, nullable=False),
    sa.Column("judge", sa.Text, nullable=False),
    sa.Column("manifest", sa.JSON, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("summary", sa.JSON, nullable=False),
    sa.Column("dagster_run_id", sa.Text),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("updated_at", sa.Double, nullable=False),
    sa.UniqueConstraint("kind", "run", "judge", name="one_judging_per_key"),
)

# Payloads are bytes, because Postgres text cannot hold every character that a provider may send.
attempts = sa.Table(
    "attempts",
    metadata,
    sa.Column("id", ROW_ID, primary_key=True),
    sa.Column("judging_id", sa.Integer, nullable=False),
    sa.Column("stage", sa.Text, nullable=False),
    sa.Column("item", sa.Text, nullable=False),
    sa.Column("key", sa.Text, nullable=False),
    sa.Column("error", sa.Text),
    sa.Column("model_version", sa.Text),
    sa.Column("input_tokens", sa.Integer),
    sa.Column("output_tokens", sa.Integer),
    sa.Column("cost_usd", sa.Double),
    sa.Column("seconds", sa.Double, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("value", sa.LargeBinary),
    sa.Column("request", sa.LargeBinary, nullable=False),
    sa.Column("response", sa.LargeBinary, nullable=False),
    sa.Index("attempts_by_key", "key"),
    sa.Index("attempts_by_item", "judging_id", "item", "cost_usd"),
)

outcomes = sa.Table(
    "outcomes",
    metadata,
    sa.Column("judging_id", sa.Integer, primary_key=True),
    sa.Column("stage", sa.Text, primary_key=True),
    sa.Column("item", sa.Text, primary_key=True),
    sa.Column("key", sa.Text, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("reason", sa.Text),
    sa.Column("model_version", sa.Text),
    sa.Column("input_tokens", sa.Integer),
    sa.Column("output_tokens", sa.Integer),
    sa.Column("cost_usd", sa.Double),
    sa.Column("seconds", sa.Double, nullable=False),
    sa.Column("value", sa.LargeBinary),
    sqlite_with_rowid=False,
)

leases = sa.Table(
    "leases",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("holder", sa.Text, nullable=False),
    sa.Column("expires_at", sa.Double, nullable=False),
)

accounts = sa.Table(
    "accounts",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("spent_usd", sa.Double, nullable=False),
)

holds = sa.Table(
    "holds",
    metadata,
    sa.Column("account", sa.Text, primary_key=True),
    sa.Column("holder", sa.Text, primary_key=True),
    sa.Column("usd", sa.Double, nullable=False),
)
