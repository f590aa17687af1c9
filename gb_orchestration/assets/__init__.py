"""Dagster assets and their checks. They call the evals and hold no eval logic."""
