"""Judge language models on Dagster."""
