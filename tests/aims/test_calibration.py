"""A short, seeded sample of the benchmarks for numbers and for noisy suites."""

import pytest

from benchmarks import shifts, suites


def test_a_tenth_under_noise_is_found_and_no_shift_is_not():
    row, null = shifts.ROWS["10%, with 5% noise"], shifts.ROWS["None, with 5% noise"]
    assert [shifts.ours(row, seed)[0] for seed in range(0, 20, 3)] == [1, 4, 7, 10, 13, 16, 19]
    assert {shifts.ours(null, seed)[0] for seed in range(7)} == {None}


@pytest.mark.parametrize("row", [(3, 0.9, 0.3), (8, 0.85, 0.35)])
def test_a_faint_fall_of_a_suite_is_found(row):
    assert [suites.whole_search(suites.suite(row, seed)).culprit for seed in range(6)] == [1, 2, 3, 4, 5, 6]
