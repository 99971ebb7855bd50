"""A subset of the file faults in benchmarks/fault_campaign.py."""

import pytest

from support.fault_injection import FILE_FAULTS, run_with_file_fault

pytestmark = pytest.mark.long


@pytest.mark.skipif("full_disk" not in FILE_FAULTS, reason="RLIMIT_FSIZE is POSIX only")
@pytest.mark.parametrize(("seed", "expected_verdict"), [(0, "resumed"), (6, "restarted")])
def test_run_full_disk_turns_outputs_off_and_recovers_correct_states(seed, expected_verdict):
    assert run_with_file_fault("full_disk", seed) == expected_verdict


@pytest.mark.parametrize("seed", [0, 1])
def test_run_cleaned_lock_directory_gives_correct_states(seed):
    assert run_with_file_fault("cleaned_locks", seed) == "correct"
