"""The text experiment: embeddings of a labelled corpus, compared under one linear probe."""
