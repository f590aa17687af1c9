# The project's settings. Each line shows the default or an example; remove its `#` to change it.

# The profile that judges each newly trained model.
# judge: local

# The most that one run may spend under one judge, and a sensor in one day, in dollars.
# max_cost_usd: 5

# The folder that is watched for new checkpoints.
# watch_folder: checkpoints

# A Gligabao server whose trained models are evaluated too.
# gligabao_url: http://127.0.0.1:7879

# The chat profile that the built-in memory uses, when a knowledge eval names none.
# memory_profile: my-vllm

# The eval database, by default SQLite in the Dagster home. Put a URL that has a password in GB_DATABASE_URL instead.
# database_url: postgresql://127.0.0.1/evals

# Where assets' Parquet files go, by default the Dagster home.
# tables_url: /mnt/shared/tables

# The Redis server of a project that has workers. Put a URL that has a password in GB_BROKER_URL instead.
# broker_url: redis://127.0.0.1:6379/0

# With workers, the most shards that one stage of one run and judge is split into.
# shards: 8
