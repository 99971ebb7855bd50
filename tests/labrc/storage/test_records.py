import pytest

import labrc


def test_takes_ignores_stray_copy_and_names_damaged_part(tmp_path):
    def raise_interrupt(stage, done, total):
        if stage == "training":
            raise KeyboardInterrupt

    output_path = tmp_path / "a.h5"
    with pytest.raises(KeyboardInterrupt):
        labrc.run_task(
            "memory", nodes=30, out=output_path, train=200, test=50, validation=50, repeats=2, progress=raise_interrupt
        )
    first_part, second_part = sorted((tmp_path / "a.h5.parts").glob("records-*"))
    first_part.with_stem(f"{first_part.stem} (1)").write_bytes(first_part.read_bytes())
    second_part.write_bytes(b"damaged")
    with pytest.raises(labrc.InputError, match=rf"{second_part.name}.*acquires that record again"):
        list(labrc.load_run(output_path).takes())
    assert len(list(labrc.resume_run(output_path).takes())) == 2
