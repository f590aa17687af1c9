"""The stated limits on input, each well above real use."""

MAX_FILE_BYTES = 2**30  # also what an xlsx or Parquet file may expand to
MAX_DOCUMENT_BYTES = 2**24  # a profile, workflow, case or rubric file
MAX_BODY_BYTES = 2**25  # one HTTP request
MAX_TEXT_CHARS = 10_000_000  # one cell or string
MAX_NESTING = 64
MAX_CELLS = 50_000_000  # rows times columns
MAX_YAML_VALUES = 1_000_000  # with aliases expanded
