"""Reports on a stored run or sweep, as HTML and LaTeX."""
