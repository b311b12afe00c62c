"""Exit codes beyond 0, 1 and 2."""

WAITING = 3
NOT_COMPLETE = 4
INTERRUPTED = 130
