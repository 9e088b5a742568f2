"""Long work: where it runs, and the store that lets it resume."""
