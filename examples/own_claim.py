"""State an inequality, and get a verdict, a pytest case, a sweep and a search for a counterexample."""

import topicsim
import verify


@verify.inequality("risk(μ) ≤ 1.9ε", constant=1.9)
def under_two_eps(q):
    return q.surrogate_risk, 1.9 * q.eps


test_under_two_eps = verify.as_test(under_two_eps, [topicsim.with_redundancy(eps) for eps in (0.01, 0.1)])

if __name__ == "__main__":
    print(verify.check(under_two_eps, topicsim.with_redundancy(0.1)))
    print(verify.sweep([0.1, 0.3, 0.45], 16, claim=under_two_eps)[["family", "eps", "left", "right", "verdict"]])
    print(verify.tighten(under_two_eps))
