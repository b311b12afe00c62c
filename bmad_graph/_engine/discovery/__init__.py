"""The discovery subgraph, which answers one question from the catalog and the repositories."""
