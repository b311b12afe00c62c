"""Work that the planner hands out: subagents, web searches and pack scripts."""
