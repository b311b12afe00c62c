"""Whether the tables, columns and files that a document names exist."""
