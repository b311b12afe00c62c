"""Jira Cloud and Data Center: a ticket becomes a brief, and a backlog becomes issues."""
