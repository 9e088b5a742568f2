"""The critic of a document and one word, for topic recovery."""
