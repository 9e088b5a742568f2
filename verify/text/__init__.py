"""Real text: an embedder for your own documents, and the published study on news."""
