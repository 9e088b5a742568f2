"""Critics and embeddings for real text. The numbers here can be read without importing torch."""

DEFAULT_LANDMARKS = 1000
MAX_TEXT_LANDMARKS = 100_000
