import networkx as nx
import pytest

from optmlm.graph import transduce


@pytest.mark.parametrize(("n_leaves", "n_tied"), [(300, 297), (4, 1)])
def test_a_tied_node_is_no_surer_than_a_coin(n_leaves, n_tied):
    result = transduce(nx.star_graph(n_leaves), {1: 0, 2: 0, 3: 1, 4: 1})

    assert len(result.diagnostics.tied) == n_tied
    assert result.confidence[result.diagnostics.tied].max() <= 0.5
    assert result.accuracy.estimate <= 0.5
