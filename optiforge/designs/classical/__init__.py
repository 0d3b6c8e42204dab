"""Designs with a fixed pattern."""
