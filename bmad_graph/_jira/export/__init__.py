"""Epics and stories as Jira issues. All that an export remembers is kept in Jira, so any checkout can go on."""
