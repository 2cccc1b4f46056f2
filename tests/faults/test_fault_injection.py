"""A few runs of the fault injection. `python -m benchmarks.faults` makes 200."""

import pytest

from .fault_injection import RenderedFlight, build_flight


@pytest.fixture(scope="module")
def flight(tmp_path_factory):
    return RenderedFlight(build_flight(seed=0, duration_s=24), tmp_path_factory.mktemp("flight"))


@pytest.mark.parametrize("seed", range(6))
def test_each_contact_is_one_object_and_each_fault_is_a_gap(flight, seed):
    result = flight.run_with_faults(seed)
    assert any(result.objects_by_contact.values())
    assert not result.mixed_contacts
    assert not result.unreported_intervals_s
