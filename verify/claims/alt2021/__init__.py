"""The supporting results of Tosh, Krishnamurthy and Hsu, *Contrastive learning, multi-view redundancy, and linear
models* (ALT 2021). A statement that fails as printed is in the same module as its repair."""
