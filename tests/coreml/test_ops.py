"""Every MIL op, in packages that coremltools builds."""

import numpy as np
import pytest
from coremltools.converters.mil.mil.ops.registry import SSAOpRegistry
from op_cases import FAMILIES
from packages import Case, mb, run, save_cases

#: Tested below, or with whole models.
TESTED_APART = {
    "random_uniform",
    "random_normal",
    "random_bernoulli",
    "random_categorical",
    "classify",
    "read_state",
}


#: They compile the most kernels. ops_test.cpp tries their rules quickly, on the reference evaluator.
SLOW = {"images", "indexing", "products", "rearranging", "reductions"}


@pytest.mark.parametrize(
    "family",
    [pytest.param(f, id=f.__name__, marks=[pytest.mark.heavy] * (f.__name__ in SLOW)) for f in FAMILIES],
)
def test_ops(tidemill, tmp_path, family):
    cases = list(family())
    wrong = []
    for opset in {case.opset for case in cases}:
        package, inputs, expected = save_cases(
            [case for case in cases if case.opset == opset], opset, tmp_path
        )
        results = run(tidemill, package, inputs)
        for name, value in expected.items():
            actual = results[name]
            if actual.shape != np.shape(value) or not np.allclose(actual, value, 2e-5, 2e-5):
                wrong.append(f"{name}: {actual} is not {value}")
    assert not wrong, "\n".join(wrong)


def test_every_op_has_a_case():
    lists = {"make_list", "list_length", "list_read", "list_write", "list_gather", "list_scatter"}
    tested = {case.name for family in FAMILIES for case in family()}
    assert set(SSAOpRegistry.core_ops) - tested - TESTED_APART - lists == {"const", "_const_symbolic"}


def test_random_ops_have_their_distributions(tidemill, tmp_path):
    def build(x):
        return [
            mb.random_uniform(shape=[20000], low=2.0, high=5.0),
            mb.random_normal(shape=[20000], mean=-1.0, stddev=3.0),
            mb.random_bernoulli(shape=[20000], prob=0.25),
            mb.random_categorical(x=x, mode="probs", size=20000, seed=7),
        ]

    case = Case(
        "random", build, [np.float32([[0.5, 0, 0.5]])], [(3.5, 0.866), (-1, 3), (0.25, 0.433), (1, 1)]
    )
    package, inputs, expected = save_cases([case], 15, tmp_path)
    results = run(tidemill, package, inputs)
    for name, (mean, deviation) in expected.items():
        # Four standard errors.
        assert (results[name].mean(), results[name].std()) == pytest.approx(
            (mean, deviation), abs=0.03 * deviation
        )
    assert abs(np.corrcoef([x.ravel() for x in results.values()]) - np.eye(4)).max() < 0.03
