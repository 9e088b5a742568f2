"""The topic recovery experiment of Tosh, Krishnamurthy and Hsu (JMLR 2021, Figure 2)."""
