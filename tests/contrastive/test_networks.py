"""The caller's torch state, and modules as users write them."""

from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

import topicsim
from contrastive import OddsEstimator
from tests.contrastive.modules import AllPairs, RowByRow

pytestmark = pytest.mark.usefixtures("brief_start")

PROBLEM = topicsim.Problem(topicsim.SingleTopic(topicsim.separated_topics(3, 6, 0.7)), (3, 3))
CORPUS = PROBLEM.sample(300, seed=0)
X, Z = CORPUS.x[:9], CORPUS.z[:9]


def fit(architecture, **settings):
    settings = {"rank": 4, "max_epochs": 2, "random_state": 0, "batch_size": 64} | settings
    return OddsEstimator(architecture, **settings).fit(CORPUS.x, CORPUS.z)


@contextmanager
def setting(getter, setter, value):
    before = getter()
    setter(value)
    try:
        yield
    finally:
        setter(before)


STATES = {
    "autocast": partial(torch.autocast, "cpu", dtype=torch.bfloat16),
    "no_grad": torch.no_grad,
    "inference_mode": torch.inference_mode,
    "float64": partial(setting, torch.get_default_dtype, torch.set_default_dtype, torch.float64),
    "bfloat16": partial(setting, torch.get_default_dtype, torch.set_default_dtype, torch.bfloat16),
    "device": partial(torch.device, "meta"),
    "matmul": partial(setting, torch.get_float32_matmul_precision, torch.set_float32_matmul_precision, "medium"),
}


def torch_state():
    modes = torch.is_grad_enabled(), torch.is_inference_mode_enabled(), torch.is_autocast_enabled("cpu")
    numbers = torch.get_float32_matmul_precision(), torch.get_num_threads(), torch.get_rng_state().tolist()
    return modes, numbers, torch.is_autocast_cache_enabled(), torch.empty(0).dtype, torch.empty(0).device


class Noisy(RowByRow):
    def forward(self, x, z):
        return super().forward(x, z) + torch.rand(len(x), 1) / 100


@pytest.mark.parametrize(
    ("architecture", "loss"), [("mixture", "logistic"), ("mixture", "infonce"), (Noisy(), "infonce")]
)
def test_results_do_not_depend_on_the_callers_state_and_leave_it_alone(architecture, loss, tmp_path):
    def results():
        critic = fit(architecture, loss=loss, n_reference=40, checkpoint_every=1)
        critic.save(tmp_path / "critic", allow_documents=True)
        loaded = OddsEstimator.load(tmp_path / "critic", module=None if architecture == "mixture" else architecture)
        factors = [critic.transform(X), critic.transform_z(Z), critic.weights_] if architecture == "mixture" else []
        return [critic.odds(X, Z), loaded.checkpoint(1).paired_log_odds(X, Z), critic.score(X, Z), *factors]

    plain = results()
    for name, state in STATES.items():
        torch.rand(1)
        with state():
            before = torch_state()
            np.testing.assert_equal(results(), plain, err_msg=name)
            assert torch_state() == before, name


def test_a_module_that_was_built_for_inference_trains():
    with torch.inference_mode():
        critic = fit(RowByRow())
    assert critic.history_ == fit(RowByRow()).history_


def test_a_layer_under_two_names_trains_as_it_does_under_one():
    class OneName(AllPairs):
        def forward(self, x, z):
            return self.left(x).tanh() @ self.left(z).tanh().T

    two_names = AllPairs()
    two_names.right = two_names.left
    np.testing.assert_allclose(fit(two_names).log_odds(X, Z), fit(OneName()).log_odds(X, Z), atol=1e-6)


@pytest.mark.parametrize("module", [AllPairs, RowByRow])
@pytest.mark.parametrize("loss", ["logistic", "infonce"])
def test_a_module_may_squeeze_its_scores(module, loss):
    class Squeezed(module):
        def forward(self, x, z):
            return super().forward(x, z).squeeze()

    squeezed, plain = (fit(kind(), loss=loss, n_reference=1) for kind in (Squeezed, module))
    for x, z in ((X, Z[:1]), (X[:1], Z), (X[:1], Z[:1])):
        np.testing.assert_array_equal(squeezed.log_odds(x, z), plain.log_odds(x, z))
    assert squeezed.paired_log_odds(X[:1], Z[:1]) == plain.paired_log_odds(X[:1], Z[:1])


class Autocast(AllPairs):
    def forward(self, x, z):
        with torch.autocast("cpu", dtype=torch.bfloat16):
            return super().forward(x, z)


@pytest.mark.parametrize("module", [AllPairs().bfloat16(), Autocast()], ids=["weights", "scores"])
@pytest.mark.parametrize("loss", ["logistic", "infonce"])
def test_bfloat16_trains_as_float32_does_and_is_saved(module, loss, tmp_path):
    # At this rate a step is under the spacing of most weights in bfloat16.
    settings = {"loss": loss, "learning_rate": 2e-4, "batch_size": 8}
    with torch.autocast("cpu", enabled=False):
        critic = fit(module, **settings)
    gains = [
        c.history_[0]["validation_loss"] - c.history_[-1]["validation_loss"]
        for c in (critic, fit(AllPairs(), **settings))
    ]
    assert gains[0] == pytest.approx(gains[1], rel=0.05)
    assert (critic.odds_precision, critic.module_.left.weight.dtype) == (2.0**-7, module.left.weight.dtype)
    critic.save(tmp_path / "critic", allow_documents=True)
    np.testing.assert_array_equal(OddsEstimator.load(tmp_path / "critic", module=module).odds(X, Z), critic.odds(X, Z))


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (AllPairs().half(), "float16"),
        (AllPairs().requires_grad_(False), "requires_grad"),
        (nn.CosineSimilarity(), "no weights"),
    ],
)
def test_a_module_that_cannot_be_trained_is_refused_by_name(module, message):
    with pytest.raises(ValueError, match=message):
        fit(module)
