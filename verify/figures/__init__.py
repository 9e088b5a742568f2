"""The named figures. Each has a function that measures a table, and one that draws from nothing but that table."""
