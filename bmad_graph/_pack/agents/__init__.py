"""Agents: their forms on disk, their menus, and their description for programs."""
