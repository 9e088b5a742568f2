"""Each library is fitted to documents of known topics, so a column or an α out of place shows."""

from functools import cache

import numpy as np
import pytest
from sklearn.decomposition import NMF, LatentDirichletAllocation

from topicsim import LDA, from_fitted

TRUE = LDA([[0.05, 0.6, 0.35, 0, 0], [0, 0, 0, 0.8, 0.2]], 0.2)
WORDS = ["e", "d", "c", "b", "a"]
DOCS = TRUE.sample(300, (30, 0), seed=0).x.toarray()
TOKENS = [np.repeat(WORDS, row).tolist() for row in DOCS]


def scikit_learn():
    return LatentDirichletAllocation(2, doc_topic_prior=0.2, random_state=0).fit(DOCS.astype(np.float32)), None


@cache
def gensim():
    library = pytest.importorskip("gensim")
    words = library.corpora.Dictionary(TOKENS)
    corpus = list(map(words.doc2bow, TOKENS))
    return library.models.LdaModel(corpus, 2, words, alpha=[0.2, 0.2], passes=10, random_state=0), WORDS


def tomotopy():
    model = pytest.importorskip("tomotopy").LDAModel(k=2, alpha=0.2, seed=0)
    model.optim_interval = 0
    for tokens in TOKENS:
        model.add_doc(tokens)
    model.train(100, workers=1)
    return model, WORDS


@pytest.mark.parametrize("fit", [scikit_learn, gensim, tomotopy])
def test_a_fitted_model_converts_in_one_call(fit):
    model = from_fitted(*fit())
    assert model.topics[np.argsort(model.topics[:, 3])] == pytest.approx(TRUE.topics, abs=0.05)
    assert model.alpha == pytest.approx([0.2, 0.2])


def test_a_vocabulary_may_add_words_but_not_lack_any():
    fitted, _ = gensim()
    assert not from_fitted(fitted, ["new", *WORDS]).topics[:, 0].any()
    with pytest.raises(ValueError, match="lacks 1 of the model's words, such as 'e'"):
        from_fitted(fitted, WORDS[1:])


def test_what_is_not_a_fitted_lda_is_refused():
    with pytest.raises(ValueError, match="not NMF"):
        from_fitted(NMF(2).fit(DOCS))
    with pytest.raises(ValueError, match="not been fitted"):
        from_fitted(LatentDirichletAllocation())
    with pytest.raises(ValueError, match="not CTModel"):
        from_fitted(pytest.importorskip("tomotopy").CTModel(k=2))


def test_a_vocabulary_that_maps_words_to_columns_is_read_by_its_columns():
    fitted, _ = gensim()
    columns = {word: WORDS.index(word) for word in sorted(WORDS)}
    assert (from_fitted(fitted, columns).topics == from_fitted(fitted, WORDS).topics).all()
    assert (from_fitted(fitted, dict(enumerate(WORDS))).topics == from_fitted(fitted, WORDS).topics).all()
    assert (from_fitted(fitted, fitted.id2word).topics == from_fitted(fitted).topics).all()
    for unordered in (set(WORDS), dict(enumerate(WORDS, 1)), dict(enumerate(["e", *WORDS]))):
        with pytest.raises(ValueError, match="a list of words"):
            from_fitted(fitted, unordered)


@pytest.mark.parametrize("weight", ["IDF", "PMI"])
def test_weighted_terms_give_no_word_probabilities(weight):
    library = pytest.importorskip("tomotopy")
    model = library.LDAModel(k=2, tw=getattr(library.TermWeight, weight), seed=0)
    for tokens in TOKENS:
        model.add_doc(tokens)
    model.train(2, workers=1)
    with pytest.raises(ValueError, match="not word probabilities"):
        from_fitted(model)


def test_topics_that_a_converter_put_into_a_gensim_model():
    model = pytest.importorskip("gensim").models.LdaModel(num_topics=2, id2word=dict(enumerate(WORDS)), eta=1e-9)
    with pytest.raises(ValueError, match="not been fitted"):
        from_fitted(model)
    model.state.sstats[...] = 1000 * TRUE.topics
    with pytest.raises(ValueError, match="sync_state"):
        from_fitted(model)
    model.sync_state()
    assert from_fitted(model).topics == pytest.approx(TRUE.topics, abs=1e-6)


def test_an_hdp_gives_the_topics_that_it_infers_with():
    library = pytest.importorskip("gensim")
    words = library.corpora.Dictionary(TOKENS)
    hdp = library.models.HdpModel(list(map(words.doc2bow, TOKENS[:40])), words, T=4, K=3, random_state=0)
    assert from_fitted(hdp.suggested_lda_model()).topics == pytest.approx(hdp.get_topics(), abs=1e-5)


def test_a_gensim_model_copied_without_the_files_beside_it(tmp_path):
    fitted, _ = gensim()
    fitted.save(path := str(tmp_path / "lda"))
    (tmp_path / "lda.id2word").unlink()
    assert (from_fitted(fitted.load(path)).topics == from_fitted(fitted).topics).all()
    (tmp_path / "lda.state").unlink()
    with pytest.raises(ValueError, match=r"\.state file"):
        from_fitted(fitted.load(path))


def test_a_model_fitted_without_words_is_not_reordered_by_numeric_tokens():
    library = pytest.importorskip("gensim")
    baskets = [["3", "1", "2"], ["0", "4", "5"], ["3", "2", "2"], ["4", "4", "0"]]
    words = library.corpora.Dictionary(baskets)
    corpus = list(map(words.doc2bow, baskets))
    wordless, named = (library.models.LdaModel(corpus, 2, names, random_state=0) for names in (None, words))
    assert from_fitted(wordless).topics == pytest.approx(from_fitted(named, words).topics)
    with pytest.raises(ValueError, match="knows no words"):
        from_fitted(wordless, words)
    hdp = library.models.HdpModel(corpus, library.utils.dict_from_corpus(corpus), T=4, K=3, random_state=0)
    with pytest.raises(ValueError, match="knows no words"):
        from_fitted(hdp.suggested_lda_model(), words)
