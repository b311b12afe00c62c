"""The planner subgraph, which wears the persona and writes."""
