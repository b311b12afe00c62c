"""A Databricks workspace: connecting to it, SQL statements and Volumes. The SDK loads on first use."""
