"""Designs that a search fits to a model and a budget, and those for mixtures."""
