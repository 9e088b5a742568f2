import numpy as np
import pytest

from topicsim import TASKS, task

# The family, K and V, the length of a view, and a checksum each of the topics, the prior and the label's two terms.
# A line here is never changed: a different problem gets a new name.
FROZEN = {
    "single-toy": ("SingleTopic", (3, 6), 4, -0.0395609336, 0.6306294732, -0.8593306485, 0),
    "lda-toy": ("LDA", (3, 6), 4, -0.0395609336, 0.5675665259, -1.309656327, 0),
    "single-5": ("SingleTopic", (5, 500), 2, 0.1503919889, 0.03523232994, -3.739492213, 0),
    "lda-5": ("LDA", (5, 500), 10, 0.1503919889, 0.01761616497, -4.66119804, 0),
    "lda-5-purity": ("LDA", (5, 500), 10, 0.1503919889, 0.01761616497, -0.6846816119, 10.26159542),
    "single-20": ("SingleTopic", (20, 5000), 4, -0.2470218254, 0.04991109422, -0.2947895037, 0),
    "lda-20": ("LDA", (20, 5000), 50, 0.002854348819, 0.09982218844, -2.389839615, 0),
    "lda-20-purity": ("LDA", (20, 5000), 50, 0.002854348819, 0.09982218844, -2.525501368, 1.954708008),
}


def checksum(array):
    """Every entry and its place count, and a last digit that differs between processors does not."""
    flat = np.ravel(0 if array is None else array)
    return flat @ np.sin(np.arange(1.0, len(flat) + 1))


@pytest.mark.parametrize("name", [*FROZEN, *(TASKS.keys() - FROZEN)])
def test_a_name_keeps_its_meaning(name):
    problem, (family, shape, length, *checksums) = task(name), FROZEN[name]
    model, label = problem.model, problem.label
    assert (type(model).__name__, model.topics.shape, problem.lengths) == (family, shape, (length, length))
    arrays = model.topics, model.alpha if family == "LDA" else model.prior, label.topic, label.quadratic
    assert list(map(checksum, arrays)) == pytest.approx(checksums, rel=1e-8)
    assert label.word is None


def test_a_changed_task_leaves_the_next_alone():
    task("single-toy").label.topic = np.zeros(3)
    assert task(" Single-Toy ").label_variance().value == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(("name", "message"), [("single20", "did you mean 'single-20'"), (3, "tasks are single-toy")])
def test_an_unknown_name_is_refused(name, message):
    with pytest.raises(ValueError, match=message):
        task(name)
