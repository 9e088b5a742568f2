"""Embedding text: a scikit-learn transformer, its file, and the embed command."""
