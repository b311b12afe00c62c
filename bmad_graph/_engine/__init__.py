"""The graphs: state, wiring, the planner and discovery."""
