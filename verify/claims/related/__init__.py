"""Results of other authors on learning from two views."""
