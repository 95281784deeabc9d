"""Small models that users of other frameworks saw go wrong. Each script asserts the right answer."""

import contextlib
import runpy
import warnings

import pytest

from ppl.inference import SamplerWarning

FAULTS = """
    evidence_gradient imputation_moves_data invalid_parameter mask_redraws_data mean_of_dead_choices nan_data_chain
    nested_enumeration numpyro_site_ignored nuts_nan_gradient one_based_groups shifted_support stale_global
    timestamps_rounded truncated_tail tune_nuts_moves_data
"""


@pytest.mark.parametrize("name", FAULTS.split())
def test_the_answer_is_right(name, shared):
    with contextlib.suppress(SystemExit):
        runpy.run_path(str(shared / "core-faults" / f"{name}.py"))


def test_the_centred_schools_warn_of_divergences(shared):
    with (
        warnings.catch_warnings(action="error", category=SamplerWarning),
        pytest.raises(SamplerWarning, match="diverg"),
    ):
        runpy.run_path(str(shared / "core-faults" / "no_divergences.py"))
