"""direct, sampled-hidden and hidden-moment."""

import numpy as np
import pytest

import verify
from tests.verify.claims.edge_subjects import violated, with_fault
from topicsim import LDA, Label, PointPrior, Problem, SingleTopic, Table, counts
from verify.claims.alt2021.direct import HiddenValues, log_r_moments
from verify.claims.alt2021.examples import second_moments
from verify.problems.toys import disjoint_words, separated


class Product:
    """A user's critic with ĝ = η·ψ, or with that as its logit."""

    def __init__(self, model, as_logit=False):
        self.model, self.as_logit = model, as_logit

    def transform(self, x):
        return self.model.posterior_mean(x) + 0.01

    def psi(self, z):
        return 2.5 * self.model.posterior_mean(z) + 0.1

    def log_odds(self, x, z):
        product = self.transform(x) @ self.psi(z).T
        return product if self.as_logit else np.log(product)


def test_a_users_critic_is_read_through_its_transform(family):
    problem = separated(family, (2, 2))
    table, critic = problem.table(), Product(problem.model)
    readout = critic.transform(table.x_views) @ ((table.p_z * table.f_z) @ critic.psi(table.z_views))
    result = verify.check("direct", problem, critic)
    assert not violated(result)
    assert result.parts[0].left == pytest.approx(table.p_x @ (readout - table.mu) ** 2)
    refused = verify.check("direct", problem, Product(problem.model, as_logit=True))
    assert refused.verdict == "not-applicable"
    assert "not linear in its transform" in refused.parts[0].note


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["logistic", "spectral"])
@pytest.mark.parametrize("architecture", ["mixture", "towers", "pair"])
def test_the_mixture_and_spectral_towers_are_inner_products(architecture, loss):
    from contrastive import OddsEstimator

    problem = separated("single", (2, 2))
    corpus = problem.sample(64, seed=0)
    critic = OddsEstimator(architecture, loss=loss, max_epochs=0, random_state=0).fit(corpus.x, corpus.z)
    applies = architecture == "mixture" or (architecture, loss) == ("towers", "spectral")
    verdict = verify.check("direct", problem, critic).verdict
    assert verdict in (("holds", "vacuous") if applies else ("not-applicable",))


def test_an_error_along_f_z_attains_the_first_bound():
    table = Table([[0.4, 0.1], [0.2, 0.3]], [[-1, 2], [-1, 2]])  # Y = f_Z
    [part] = [p for p in verify.check("direct", table, strengths=0.1).parts if "along" in p.name and p.headline]
    assert part.left == pytest.approx(part.right)


@pytest.mark.parametrize(
    ("claim", "method"),
    [
        ("direct", "posterior"),
        ("direct", "likelihood"),
        ("sampled-hidden", "posterior"),
        ("sampled-hidden", "likelihood"),
    ],
)
def test_a_fault_is_caught(family, claim, method):
    assert verify.check(claim, with_fault(separated(family, (2, 1)), method)).verdict == "violated"


def test_a_sampler_with_the_wrong_prior_is_caught():
    class Faulty(LDA):
        def sample(self, *arguments):
            return LDA(self.topics, 3 * self.alpha).sample(*arguments)

    [name] = violated(
        verify.check("sampled-hidden", Problem(Faulty(np.eye(3), 0.3), (1, 1), Label([0, 0, 1])), n_hidden=6)
    )
    assert "over drawn θ" in name


def test_the_moments_of_r_for_disjoint_topics():
    size, alpha = 4, 0.3
    single, lda = (
        HiddenValues(Problem(model, (1, 1), Label(np.zeros(size))))
        for model in (SingleTopic(np.eye(size)), LDA(np.eye(size), alpha))
    )
    assert (single.second_moment, single.odds_moment, single.variance) == pytest.approx((16, 4, 15))

    def rising(start, n):
        return np.prod(start + np.arange(n))

    fourth = (rising(alpha, 4) + (size - 1) * rising(alpha, 2) ** 2) / rising(size * alpha, 4)
    assert lda.second_moment == pytest.approx(size**3 * fourth)


def test_the_error_of_one_draw_against_the_plain_sum():
    problem = separated("lda", (2, 1))
    hidden, theta = HiddenValues(problem), np.random.default_rng(0).dirichlet([1, 1, 1], size=(1, 3))
    table, words = hidden.table, theta[0] @ problem.model.topics
    eta, psi = (
        (words ** views.toarray()[:, None]).prod(axis=2) / np.exp(problem.model.log_prob(views))[:, None] / 3**0.5
        for views in (table.x_views, table.z_views)
    )
    assert hidden.errors(theta)[0] == pytest.approx(table.p_x @ (eta @ psi.T - table.odds()) ** 2 @ table.p_z)


def test_hidden_values_too_rare_to_be_drawn_still_count():
    result = verify.check("sampled-hidden", Problem(LDA(np.eye(2), 1e-9), (2, 2), Label([0, 1])), n_hidden=2)
    assert result.details["r_second_moment"] > 1e7
    assert (result.parts[-1].verdict, result.parts[-1].exact) == ("holds", False)


@pytest.mark.parametrize(
    ("claim", "twin", "settings", "broken"),
    [
        ("direct", "0.9-constant", {}, "0.9·E[f²]"),
        ("direct", "no-constant", {}, "E[f²]·Δ"),
        ("sampled-hidden", "half-variance", {"n_hidden": 2}, "0.5·Var[r]"),
        ("sampled-hidden", "equality", {"n_hidden": 2}, "= Var[r]/m"),
    ],
)
def test_a_twin_breaks_only_its_own_parts(claim, twin, settings, broken):
    names = violated(verify.check(claim, separated("single", (4, 4)), twin=twin, **settings))
    assert names
    assert all(broken in name for name in names)


def test_the_second_moment_of_r_is_the_sum_over_theta():
    model = PointPrior([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]], [[0.9, 0.1], [0.3, 0.7]], [0.25, 0.75])
    words = model.points @ model.topics
    of_x, of_z = words[:, 0] * words[:, 1], words[:, 2]
    r = of_x * of_z / (model.weights @ of_x) / (model.weights @ of_z)
    found, _ = log_r_moments(model, counts([[0, 1]], 3), counts([[2]], 3))
    assert np.exp(found[0, 0]) == pytest.approx(model.weights @ r**2, rel=1e-12)


@pytest.mark.parametrize("alpha", [1e-4, 0.3, 50])
def test_the_topic_example_has_the_error_of_sampled_hidden_values(alpha):
    problem = disjoint_words(4, alpha)
    r_moment, odds_moment = second_moments(problem)
    assert r_moment - odds_moment == pytest.approx(HiddenValues(problem).error_of_one, rel=1e-9)
