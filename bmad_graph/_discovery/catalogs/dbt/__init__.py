"""A dbt project's manifest.json, and the catalog.json beside it."""
