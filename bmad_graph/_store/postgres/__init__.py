"""The store's form for many machines. Each project has a schema of its own."""
