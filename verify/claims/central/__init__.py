"""The three central claims: the embedding factorises, redundancy makes it useful, and learning it costs O(Δ)."""
