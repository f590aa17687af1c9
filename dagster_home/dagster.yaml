telemetry:
  enabled: false

# Marks a run as failed when its process has died.
run_monitoring:
  enabled: true
  poll_interval_seconds: 30
