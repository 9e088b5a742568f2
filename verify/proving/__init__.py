"""Deciding an inequality among mean squares for every distribution, in exact arithmetic."""
