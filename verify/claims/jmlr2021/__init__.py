"""The supporting results of Tosh, Krishnamurthy and Hsu, *Contrastive estimation reveals topic posterior information
to linear models* (JMLR 2021). A statement that fails as printed is in the same module as its repair."""
