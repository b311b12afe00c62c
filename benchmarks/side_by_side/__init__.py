"""The parts of `scripts/bench cost`."""
