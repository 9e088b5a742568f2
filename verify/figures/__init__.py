"""Each figure is a pair: `measure` returns a table, and `draw` sees nothing but that table."""
