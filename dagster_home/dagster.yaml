telemetry:
  enabled: false

# Assets log through Dagster's events. Capturing their output as well would start two more processes for each run.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
