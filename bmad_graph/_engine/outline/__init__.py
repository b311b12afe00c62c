"""Outline mode: code stands in for the model and makes a worksheet."""
