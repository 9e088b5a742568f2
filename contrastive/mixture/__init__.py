"""What is special to critics of the form ĝ(x, z) = Σ_r a_r(x)·b_r(z)."""
