"""Typed edits: the kinds of change, their rules, and the tests that they owe."""
