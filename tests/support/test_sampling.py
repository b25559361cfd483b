from itertools import product

from tests.support.sampling import covering_sample


def test_a_sample_is_small_and_has_every_value():
    values = {"width": range(6), "dtype": "abc", "backend": ("cpu", "sim")}
    cases = [dict(zip(values, case, strict=True)) for case in product(*values.values())]
    sample = [cases[index] for index in covering_sample(cases)]
    assert len(sample) == 6
    for name, expected in values.items():
        assert {case[name] for case in sample} == set(expected)
