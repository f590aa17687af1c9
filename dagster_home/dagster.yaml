telemetry:
  enabled: false

# The sign-up dialog of a first visit.
nux:
  enabled: false

# Fails a run that was killed while it was starting. The killed_runs sensor sees to those that had started.
run_monitoring:
  enabled: true
  poll_interval_seconds: 30

# Assets log through Dagster's events. Capturing their output as well would start two more processes for each run.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
