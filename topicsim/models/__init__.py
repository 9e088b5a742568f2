"""What all topic models share, and the models whose prior is finite. LDA has a package of its own."""
