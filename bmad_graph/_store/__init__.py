"""A run's contents, events and locks."""
