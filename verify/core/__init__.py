"""From a population to a verdict: quantities, statements about them, intervals and decisions."""
