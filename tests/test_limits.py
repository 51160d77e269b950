import pytest

from tests.oversized import CASES, cap_memory
from tests.support import assert_refused, run


@pytest.mark.resident
@pytest.mark.parametrize("case", CASES)
def test_what_is_past_a_limit_is_refused_within_1_gb(tmp_path, case):
    prepare, phrase = CASES[case]
    assert_refused(run(*prepare(tmp_path), preexec_fn=cap_memory), phrase)
