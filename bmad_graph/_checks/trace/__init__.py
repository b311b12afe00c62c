"""Tracing a PRD's requirements to stories."""
