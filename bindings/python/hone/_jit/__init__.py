"""Translates Python functions that use NumPy to Hone source. docs/architecture.md says how."""
