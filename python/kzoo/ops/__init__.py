"""Ops written in Python. The harness derives their tolerances from their references."""
