import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lmos.baselines.neural.rnn_dt import RnnDt


@pytest.fixture(scope="module")
def network(network_of):
    return network_of(RnnDt(width=6), scale=0.5)


def test_the_same_values_at_other_gaps_give_another_answer(network, ask, scatter):
    assert np.abs(ask(network, scatter([0, 2, 8])) - ask(network, scatter([0, 6, 8])))[9:].min() > 1e-4


def test_a_reading_changes_only_the_rows_after_it(network, ask, scatter):
    without, given = ask(network, scatter([1, 4])), ask(network, scatter([1, 4, 9]))
    assert_array_equal(without[:10], given[:10])
    assert (without[10:] != given[10:]).all()


def test_the_state_rests_between_readings_and_a_forecast_feeds_on_itself(network, ask, scatter):
    observed, state, last, expected = scatter([1, 4]), np.zeros(6), 0, []
    for row, reading in enumerate(observed):
        expected.append(network.readout(np.append(state, row - last)))
        mask = ~np.isnan(reading)
        if mask.any() or row >= 8:
            features = np.hstack([np.where(mask, reading, expected[-1]), mask, row - last])
            state, last = network.cell(features, state), row
    assert_allclose(ask(network, observed, 8), expected, atol=1e-5)
