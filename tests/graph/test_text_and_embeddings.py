import numpy as np
import pytest
from scipy import sparse
from sklearn.neighbors import kneighbors_graph

from optmlm import InputError, PottsClassifier, datasets, load, save
from optmlm.graph import GraphWarning, knn_matrix, transduce

X, Y = datasets.two_moons(120)
FEW = np.where(np.arange(120) < 12, Y, -1)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_cosine_neighbours_are_scikit_learns(form):
    rows = np.random.default_rng(0).normal(size=(50, 6))
    expected = kneighbors_graph(rows, 4, metric="cosine")

    found = knn_matrix(form(rows), 4, metric="cosine")

    assert ((found > 0).toarray() == (expected + expected.T > 0).toarray()).all()


def test_an_empty_document_is_nobodys_neighbour():
    rows = np.vstack([np.column_stack([np.eye(20), np.full(20, 0.5)]), np.zeros(21)])

    assert knn_matrix(sparse.csr_array(rows), 3, metric="cosine")[[20]].nnz <= 3


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_sparse_rows_give_what_dense_ones_do_and_are_saved(metric, tmp_path):
    dense = PottsClassifier(metric=metric).fit(X, FEW)
    save(PottsClassifier(metric=metric).fit(sparse.coo_matrix(X), FEW), tmp_path / "m.optmlm")
    loaded = load(tmp_path / "m.optmlm")

    assert (loaded.transduction_ == dense.transduction_).all()
    for queries in (X + 0.1, sparse.csr_array(X + 0.1)):
        assert loaded.predict_proba(queries) == pytest.approx(dense.predict_proba(queries))


def test_a_precomputed_graph_is_used_as_it_is():
    weights = knn_matrix(X, 7)

    model = PottsClassifier(metric="precomputed").fit(weights, FEW)

    assert (
        model.transduction_.tolist() == transduce(weights, dict(enumerate(Y[:12]))).labels.tolist()
    )
    query = np.zeros((1, 120))
    query[0, [np.argmin(Y[:12]), np.argmax(Y[:12])]] = 1, 3
    assert model.predict_proba(query)[0] == pytest.approx([0.25, 0.75])


def test_distances_are_not_taken_for_weights_in_silence():
    with pytest.warns(GraphWarning, match="looks like distances"):
        PottsClassifier(metric="precomputed").fit(np.linalg.norm(X - X[:, None], axis=2), FEW)
    with pytest.raises(InputError, match="must be square"):
        PottsClassifier(metric="precomputed").fit(X, FEW)
