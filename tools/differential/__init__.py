"""Holds what Sonde records in optimised builds against the same program at -O0; see docs/testing.md."""
