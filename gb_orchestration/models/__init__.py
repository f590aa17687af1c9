"""Profiles, typed questions, the call engine and one module per provider."""
