"""One module per provider, imported on first use."""
