"""Ready-made problems: a chosen redundancy, the named tasks, and views that share words."""
