"""Where a critic's error comes from."""
