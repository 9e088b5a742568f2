"""Checks of the model itself, which every other claim takes for granted."""
