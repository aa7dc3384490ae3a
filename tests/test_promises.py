"""A quick run of the simulation in benchmarks/promises.py."""

import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[1]))
from benchmarks.promises import SIGNED, Setting, simulate

TALL, WIDE = Setting("tall", 80, 20, SIGNED), Setting("wide", 60, 80, SIGNED[:3], chain=False)
NOISE = Setting("noise", 40, 60, ())
LOGISTIC = Setting("logistic", 200, 12, SIGNED[:3], family="binomial")


@pytest.mark.parametrize(
    ("setting", "method", "replicates"),
    [
        (WIDE, "polyhedral, sigma known", 60),
        (NOISE, "polyhedral, sigma known", 60),
        (TALL, "polyhedral", 60),
        (TALL, "split", 40),
        (WIDE, "debiased", 30),
        (NOISE, "debiased", 20),
        (LOGISTIC, "debiased", 15),
        (WIDE, "stability", 15),
        (NOISE, "stability", 15),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_promises_are_kept(setting, method, replicates):
    rates = simulate(setting, method, replicates)
    assert all(rate.is_kept for rate in rates.values()), rates
    if setting.effects:
        assert rates["real features found"].found > 0.3


def test_a_naive_refit_breaks_them():
    assert not simulate(NOISE, "naive refit", 20)["intervals that miss"].is_kept
