"""The three claims that the toolkit is about."""
