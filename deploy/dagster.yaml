# Dagster's settings for a project on Postgres. Copy this file to dagster_home/dagster.yaml.

# The URL starts with postgresql+psycopg2://. To keep Dagster in a database of its own, name another variable.
storage:
  postgres:
    postgres_url:
      env: GB_DATABASE_URL

telemetry:
  enabled: false

# The sign-up dialog of a first visit.
nux:
  enabled: false

# Fails a run that was killed while it was starting. The killed_runs sensor sees to those that had started.
run_monitoring:
  enabled: true
  poll_interval_seconds: 30

compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
