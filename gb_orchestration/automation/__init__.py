"""Dagster jobs and sensors, and the ways that runs are launched."""
