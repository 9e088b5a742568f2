"""A mix of views means the same on a square table as on any other."""

import numpy as np
import pytest

import verify
from topicsim import Table


def table_of_shape(shape):
    rng = np.random.default_rng(0)
    return Table(rng.dirichlet(np.ones(np.prod(shape))).reshape(shape), rng.normal(size=shape))


def value(function, table):
    return verify.check(verify.inequality("")(lambda q: (function(q), 1e9)), table).parts[0].left


def mean(t, values):
    return (t.joint * values).sum()


MIXES = [
    (lambda q: q.mean_square(q.f - q.f_x), lambda t: t.eps_x()),
    (lambda q: q.mean_square(q.f_z - q.f), lambda t: t.eps_z()),
    (lambda q: (q.joint * (q.f - q.f_x) ** 2).sum(), lambda t: t.eps_x()),
    (lambda q: (q.joint.T * (q.f.T - q.f_z) ** 2).sum(), lambda t: t.eps_z()),
    (lambda q: q.mean_square(q.f.copy() - q.learned.f_x.copy()), lambda t: t.eps_x()),
    (lambda q: q.mean_square(q.f - np.where(q.p_x > 0, q.f_x, 0)), lambda t: t.eps_x()),
    (lambda q: q.mean_square(q.f - (q.joint * q.f).sum(axis=1) / q.joint.sum(axis=1)), lambda t: t.eps_x()),
    (lambda q: q.mean_square(q.f - q.odds @ (q.p_z * q.f_z)), lambda t: t.surrogate_risk()),
    (lambda q: q.risk(q.f_z), lambda t: t.eps_z()),
    (lambda q: q.risk(q.given_x(q.given_z(q.f))), lambda t: t.surrogate_risk()),
    (lambda q: q.mean_square(q.f_x - q.f_z), lambda t: mean(t, (t.f_x[:, None] - t.f_z) ** 2)),
    (
        lambda q: q.risk((q.f_x + q.f_z) / 2 - q.mu),
        lambda t: mean(t, ((t.f_x / 2 - t.mu)[:, None] + t.f_z / 2 - t.f) ** 2),
    ),
    (lambda q: q.mean_square(q.f_z + q.f_x - q.f), lambda t: mean(t, (t.f_x[:, None] + t.f_z - t.f) ** 2)),
    (lambda q: q.mean_square(q.given_x(q.f_x - q.f_z)), lambda t: t.p_x @ (t.f_x - t.mu) ** 2),
    (lambda q: q.product_mean(q.f_x * q.f_z), lambda t: t.label_mean().value ** 2),
]
# These ran before arrays carried their view.
PLAIN_NUMPY = [
    lambda q: (q.joint * (q.f - q.f_x[:, None]) ** 2).sum(),
    lambda q: (q.joint.T * (q.f.T - q.f_x) ** 2).sum(),
    lambda q: (np.transpose(q.joint) * q.f_x).sum(),
    lambda q: q.p_x @ (q.mu - q.f_x) ** 2 + q.f_x.ndim + len(q.f_z),
    lambda q: (q.p_x[:, None] * (q.f_x[:, None] - q.f_x) ** 2 * q.p_x).sum(),
    lambda q: (np.outer(q.p_x, q.p_z) * q.f_z).sum() + np.sort(q.f_x)[0] + q.f.mean() + q.f_z.std(),
    lambda q: q.risk(np.arange(len(q.p_x))) + np.einsum("i,ij->", q.f_x, q.f) + q.f[q.joint > 0.05].max(),
]


@pytest.mark.parametrize("shape", [(3, 3), (2, 3), (3, 2), (1, 3), (3, 1)])
def test_each_value_runs_along_its_own_view(shape):
    table = table_of_shape(shape)
    for index, (written, wanted) in enumerate(MIXES):
        assert value(written, table) == pytest.approx(float(wanted(table)), abs=1e-14), index


@pytest.mark.parametrize("shape", [(3, 3), (2, 3)])
def test_plain_numpy_keeps_its_meaning(shape):
    table = table_of_shape(shape)
    for index, written in enumerate(PLAIN_NUMPY):
        assert value(written, table) == pytest.approx(written(table)), index


def test_two_views_with_one_alphabet_can_still_be_compared_entry_by_entry():
    table = table_of_shape((3, 3))
    assert value(lambda q: q.p_x @ (q.f_x - q.f_z) ** 2, table) == pytest.approx(
        table.p_x @ (table.f_x - table.f_z) ** 2
    )


def test_an_update_in_place_leaves_the_quantity_alone():
    def doubled(q):
        h = q.f_x
        h *= 2
        return q.risk(q.f_x)

    table = table_of_shape((3, 3))
    assert value(doubled, table) == pytest.approx(table.eps_x().value)


@pytest.mark.parametrize(
    ("written", "shape"),
    [
        (lambda q: q.mean_square(np.arange(3)), (3, 3)),
        (lambda q: (np.outer(q.p_x, q.p_z) * q.f_x).sum(), (3, 3)),
        (lambda q: q.mean_square(q.f.T), (3, 3)),
        (lambda q: (q.f_x - q.f_z).sum(), (2, 3)),
    ],
)
def test_an_ambiguous_mix_is_refused(written, shape):
    with pytest.raises(ValueError, match=r"h\[:, None\] for a function of X"):
        value(written, table_of_shape(shape))
