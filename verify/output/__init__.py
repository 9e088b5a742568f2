"""Files, progress and the look of tables and figures."""
