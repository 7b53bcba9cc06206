"""Prespecified regression studies."""
