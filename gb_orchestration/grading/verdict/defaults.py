"""The gate's defaults, apart from the rest so that `gb --help` can show them without importing NumPy."""

MARGIN = 0.05
MIN_COVERAGE = 0.95
