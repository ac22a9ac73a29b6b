"""The library's warnings and errors, as Python gets them."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
import statgrove


@pytest.mark.parametrize("where", [{}, {"n_workers": 1}])
def test_a_warning_of_fit_points_at_its_caller(where, arrays, capfd):
    with pytest.warns(statgrove.StatgroveWarning, match="no tree has a split.* lower min_child_weight, ") as caught:
        statgrove.Regressor(n_estimators=2, min_child_weight=1e9, **where).fit(*arrays)
    assert [warning.filename for warning in caught] == [__file__]
    assert not capfd.readouterr().err


def test_a_filter_makes_a_warning_an_error_of_its_own_thread(arrays):
    def fit(weight):
        return statgrove.Regressor(n_estimators=2, min_child_weight=weight, n_jobs=1).fit(*arrays)

    with warnings.catch_warnings(), ThreadPoolExecutor(2) as pool:
        warnings.simplefilter("error", statgrove.StatgroveWarning)
        outcomes = [type(fit.exception()) for fit in [pool.submit(fit, weight) for weight in (1e9, 1) * 3]]
    assert outcomes == [statgrove.StatgroveWarning, type(None)] * 3
