"""Designs that fill the space."""
