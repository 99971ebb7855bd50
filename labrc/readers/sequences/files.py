"""Reading of sequences from a .ts file, or from a directory or ZIP archive of WAV or table files."""

import zipfile
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from labrc.core.files import translate_read_errors
from labrc.readers.audio import MAX_AUDIO_RATE_HZ, compute_mfcc, read_wav
from labrc.readers.sequences.dataset import Sequences, extract_sequence
from labrc.readers.sequences.ts_format import read_ts
from labrc.readers.tables.files import MAX_FILE_BYTES, read_table
from labrc.readers.tables.options import TableOptions
from labrc_drivers import InputError

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".npy", ".npz")
_IGNORED_STEMS = ("readme", "license", "licence", "__macosx")
_SPLIT_NAMES = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_SPLIT_NAMES |= dict.fromkeys(("val", "valid", "validation", "dev"), "validation")
_MAX_METADATA_FILE_COUNT = 2  # up to this many files beside subdirectories are treated as metadata
_TIME_STEP_TOLERANCE = 0.2


@dataclass(frozen=True)
class SequenceReadOptions:
    """Options for reading sequences, so that test data and new data are read like the training data."""

    options: TableOptions
    columns: tuple[str, ...] = ()
    audio_rate_hz: int = 0

    def with_format_of(self, reference: Sequences) -> SequenceReadOptions:
        """Return these options with the columns and the audio sample rate of `reference`."""
        return SequenceReadOptions(
            self.options, () if reference.audio_rate_hz else tuple(reference.columns), reference.audio_rate_hz
        )


def read_sequences(path: Path, read_options: SequenceReadOptions) -> list[Sequences]:
    """Return the data set in `path`, or the training and test sets if it contains `train` and `test`."""
    with translate_read_errors(path):
        path.stat()
    if path.suffix.lower() == ".zip":
        return _read_archive(path, read_options)
    split_paths = _find_split_paths(path) if path.is_dir() else [path]
    training_set = _read_split(split_paths[0], read_options)
    other_sets = [_read_split(split_path, read_options.with_format_of(training_set)) for split_path in split_paths[1:]]
    if len(other_sets) == 2:  # the training set is cross-validated, so the validation set is merged into it
        validation_set = other_sets.pop(0)
        training_set = replace(
            training_set,
            values=training_set.values + validation_set.values,
            labels=training_set.labels + validation_set.labels,
            names=training_set.names + validation_set.names,
        )
    return [training_set, *other_sets]


def _read_archive(path: Path, read_options: SequenceReadOptions) -> list[Sequences]:
    with TemporaryDirectory() as directory:
        with translate_read_errors(path), zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_FILE_BYTES:
                raise InputError(f"its contents are larger than the limit of {MAX_FILE_BYTES / 1e9:g} GB")
            archive.extractall(directory)
        try:
            return [replace(split, source=str(path)) for split in read_sequences(Path(directory), read_options)]
        except InputError as error:
            raise InputError(str(error).replace(directory, str(path))) from None


def _is_data_path(path: Path) -> bool:
    return path.stem.lower() not in _IGNORED_STEMS and not path.name.startswith((".", "~$"))


def _find_split_paths(directory: Path) -> list[Path]:
    """Return the paths of the training, validation and test splits in `directory`, or one path if it has no splits."""
    entries = sorted(filter(_is_data_path, directory.iterdir()))
    subdirectories = [path for path in entries if path.is_dir()]
    ts_files = [path for path in entries if path.suffix.lower() == ".ts"]
    if len(subdirectories) == 1 and not ts_files and len(entries) <= 1 + _MAX_METADATA_FILE_COUNT:
        return _find_split_paths(subdirectories[0])
    paths_by_split = {
        _SPLIT_NAMES.get(path.stem.lower().rpartition("_")[2]): path for path in ts_files or subdirectories
    }
    split_paths = [paths_by_split[split] for split in ("train", "validation", "test") if split in paths_by_split]
    if "train" in paths_by_split and len(split_paths) > 1:
        return split_paths
    return ts_files if len(ts_files) == 1 else [directory]


def _read_split(path: Path, read_options: SequenceReadOptions) -> Sequences:
    if path.suffix.lower() == ".ts":
        with translate_read_errors(path):
            return read_ts(path, read_options.options, read_options.columns)
    candidate_paths = sorted(path.rglob("*")) if path.is_dir() else [path]
    root_directory = path if path.is_dir() else path.parent
    candidate_paths = [
        file
        for file in candidate_paths
        if all(_is_data_path(Path(part)) for part in file.relative_to(root_directory).parts)
    ]
    wav_files = [file for file in candidate_paths if file.suffix.lower() == ".wav"]
    files = wav_files or [
        file for file in candidate_paths if file.name.lower().removesuffix(".gz").endswith(_TABLE_SUFFIXES)
    ]
    nested_files = [file for file in files if file.parent != root_directory]
    if nested_files and len(files) - len(nested_files) <= _MAX_METADATA_FILE_COUNT:
        files = nested_files
    if wav_files and read_options.columns:
        raise InputError("columns (--column) cannot be selected in WAV files")
    if not files:
        raise InputError(f"{path} is neither a .ts file nor a directory of WAV or table files")
    names = [file.relative_to(root_directory).as_posix() for file in files]
    labels = [name.partition("/")[0] if "/" in name else Path(name).stem.partition("_")[0] for name in names]
    if wav_files:
        sequence_values, rate_hz = _read_audio_features(files, read_options.audio_rate_hz)
        columns = [f"MFCC {index}" for index in range(sequence_values[0].shape[1])]
        return Sequences(str(path), sequence_values, labels, names, columns, rate_hz)
    series = []
    columns = list(read_options.columns)
    for file in files:
        file_series, columns = extract_sequence(read_table(file, read_options.options), columns, read_options.options)
        series.append(file_series)
        if file_series.step and series[0].step and abs(file_series.step / series[0].step - 1) > _TIME_STEP_TOLERANCE:
            raise InputError(
                f"{file} has {file_series.step / series[0].step:.3g} times the time step of {files[0]}. Resample them; "
                "--time-column none skips this check"
            )
    return Sequences(str(path), [file_series.values for file_series in series], labels, names, columns)


def _read_audio_features(files: list[Path], target_rate_hz: int) -> tuple[list[np.ndarray], int]:
    """Return the MFCCs of `files` and their common sample rate: `target_rate_hz`, or the lowest rate if that is 0.

    A common rate prevents a recorder's bandwidth from identifying the class.
    """
    recordings = []
    for file in files:
        with translate_read_errors(file):
            rate_hz, samples = read_wav(file)
        recordings.append((samples.mean(axis=1), rate_hz))
    target_rate_hz = target_rate_hz or min(MAX_AUDIO_RATE_HZ, *(rate_hz for _, rate_hz in recordings))
    sequence_values = []
    for file, (samples, rate_hz) in zip(files, recordings, strict=True):
        with translate_read_errors(file):
            sequence_values.append(compute_mfcc(samples, rate_hz, target_rate_hz))
    return sequence_values, target_rate_hz
