"""Run BMAD planning workflows as resumable LangGraph state machines."""
