"""Real text: an embedder for your own documents, and the published study on news."""

# The embedder's vocabulary. They are here because the command's --help shows them, and must not wait for torch.
DEFAULT_MIN_COUNT = 2
DEFAULT_MAX_WORDS = 20_000
