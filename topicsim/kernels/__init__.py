"""The compiled inner loops. numba is slow to import, so each module here is imported where it is first needed."""
