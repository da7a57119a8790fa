"""Wires the parts together: the settings, a project, the public runtime and the service."""
