import numpy as np
import pytest
from sklearn.naive_bayes import MultinomialNB

import verify
from tests.verify.claims.edge_subjects import ODD, violated
from topicsim import Label, Problem, SingleTopic, counts, separated_topics
from verify.claims.related.co_training import NaiveBayes
from verify.problems.toys import many_words


def test_the_classifier_is_that_of_scikit_learn():
    corpus, shares = many_words().sample(40, seed=0), np.array([0.5, 0.3, 0.2])
    theirs = MultinomialNB(class_prior=shares).fit(corpus.x, corpus.theta.argmax(axis=1))
    ours = NaiveBayes.fit(corpus.x.T @ corpus.theta, shares)
    assert ours.scores(corpus.z) == pytest.approx(theirs.predict_joint_log_proba(corpus.z))


def test_the_surest_documents_fill_each_quota():
    classifier = NaiveBayes.fit(np.array([[9.0, 0], [0, 9]]), np.full(2, 0.5))
    docs = counts([[0], [0, 0, 0], [1], [0, 0]], vocab_size=2)
    assert classifier.surest(docs, np.array([2, 5])).tolist() == [[0, 0], [1, 0], [0, 1], [1, 0]]


def test_the_gain_is_most_of_what_true_labels_give_and_respects_the_bayes_error():
    details = verify.check("co-training", many_words(), n_replicates=16).details
    assert details["gain"].value > 0.9 * details["room"].value
    assert details["co_trained"].value > details["bayes_error"].value - 0.005


def test_under_lda_the_gain_is_reported_and_not_judged():
    result = verify.check("co-training", many_words(0.3), n_replicates=16)
    assert result.verdict == "not-applicable"
    assert f"fell by {result.details['gain'].value:.3f} ±" in result.deciding_part.note


def test_labels_that_cover_too_few_words_give_no_start():
    problem = Problem(SingleTopic(separated_topics(2, 4000, 1.0)), (2, 2), Label([0, 1]))
    assert "no useful start" in verify.check("co-training", problem).deciding_part.note


def test_a_topic_that_never_occurs_gets_no_labels():
    problem = Problem(SingleTopic(separated_topics(3, 60, 0.7), [0.5, 0, 0.5]), (5, 5), Label([0, 1, 2]))
    assert verify.check("co-training", problem, n_replicates=16).verdict == "holds"


@pytest.mark.parametrize("twin", ["unpaired", "beats-true-labels"])
def test_each_twin_breaks_only_the_comparison(twin):
    (name,) = violated(verify.check("co-training", many_words(), twin=twin, n_unlabelled=30))
    assert name.startswith("co-trained error")


def test_a_posterior_that_disagrees_with_the_sampler_is_caught():
    problem = many_words()
    problem.model.posterior_mean = SingleTopic(separated_topics(3, 60, 0.3)).posterior_mean
    assert verify.check("co-training", problem).verdict == "violated"


@pytest.mark.parametrize("name", [name for name in ODD if name not in ("long views", "out of reach")])
def test_odd_subjects(name):
    assert verify.check("co-training", ODD[name](), n_replicates=16).verdict == "not-applicable"


@pytest.mark.parametrize(
    "settings", [{"n_labels": 0}, {"n_unlabelled": 0}, {"n_rounds": 1.5}, {"n_replicates": 2}, {"demonstrate": "x"}]
)
def test_bad_settings(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        verify.check("co-training", many_words(), **settings)
