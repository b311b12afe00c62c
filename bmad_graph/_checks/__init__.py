"""Checks on documents that need no model."""
