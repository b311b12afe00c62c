"""A BMAD install: its layout, config, manifests and agents."""
