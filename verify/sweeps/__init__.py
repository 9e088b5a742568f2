"""Sweeps: claims over a grid of problems, critics and landmarks."""
