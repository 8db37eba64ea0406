# SPDX-License-Identifier: GPL-3.0-or-later
"""Scores the pipeline on streams that bring their own ground truth."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from statistics import fmean

from dronewatch.errors import InputError
from dronewatch.evaluation.outcome import Runner
from dronewatch.evaluation.scores import balanced_accuracy, calibration_error
from dronewatch.evaluation.targets import Figures
from dronewatch.evaluation.trials import NO_DRONE
from dronewatch.evaluation.truth import match_annotations
from dronewatch.inference.card import ModelCard
from dronewatch.labels import DECODED_LINKS, UNKNOWN_LINK
from dronewatch.recordings.labelled import LabelledRecording
from dronewatch.stream import SampleStream

MISSED = "(missed)"
_SNR_STEP_DB = 4


def _confusion(answers: Iterable[tuple[str, str]]) -> dict[str, dict[str, int]]:
    table: dict[str, Counter[str]] = defaultdict(Counter)
    for truth, said in answers:
        table[truth][said] += 1
    return {truth: dict(row) for truth, row in sorted(table.items())}


def score_annotated(stream: SampleStream, name: str, run: Runner, card: ModelCard) -> Figures:
    """The model's label for each annotated burst, and the alerts beside the links that were there."""
    annotations = stream.annotations
    if not annotations and not name.startswith("scene:"):
        raise InputError(f"{name} has no labelled annotations. Give annotated SigMF, or a labelled folder.")
    outcome = run(stream)
    matches = match_annotations(annotations, outcome.detections)
    answers = [
        (each.label, match.label if match else MISSED)
        for each, match in zip(annotations, matches, strict=True)
    ]
    right = [truth == said for truth, said in answers]
    by_snr = defaultdict(list)
    for each, is_right in zip(annotations, right, strict=True):
        if each.snr_db is not None:
            by_snr[round(each.snr_db / _SNR_STEP_DB) * _SNR_STEP_DB].append(is_right)
    verdicts = [(match.confidence, is_right) for match, is_right in zip(matches, right, strict=True) if match]
    links = {each.label for each in annotations} & {*card.drone_labels, *DECODED_LINKS, UNKNOWN_LINK}
    alerts = [names[-1] for names in outcome.names.values()]
    airtime_s = sum(each.duration_s for each in annotations)
    return {
        "annotations": len(annotations),
        "share_found": len(verdicts) / max(len(annotations), 1),
        "balanced_accuracy": balanced_accuracy(answers),
        "airtime_right": sum(each.duration_s * ok for each, ok in zip(annotations, right, strict=True))
        / (airtime_s or 1),
        "calibration_error": calibration_error(
            [each for each, _ in verdicts], [each for _, each in verdicts]
        ),
        "alerts": alerts,
        "links_missed": sorted(links - {name for names in outcome.names.values() for name in names}),
        "false_alerts": [label for label in alerts if label not in links],
        "by_snr_db": {snr_db: fmean(each) for snr_db, each in sorted(by_snr.items())},
        "confusion": _confusion(answers),
    }


def score_labelled(recordings: Iterable[LabelledRecording], run: Runner) -> Figures:
    """Whether each recording raises the alert that its label names, or none if it is background."""
    answers, failures = [], []
    for recording in recordings:
        names = [name for each in run(recording.open()).names.values() for name in each]
        said = recording.label if recording.label in names else next(iter(names), NO_DRONE)
        answers.append((recording.label, said))
        failures += (
            [{"file": str(recording.path), "truth": recording.label, "alerts": sorted(set(names))}]
            if said != recording.label
            else []
        )
    return {
        "recordings": len(answers),
        "balanced_accuracy": balanced_accuracy(answers),
        "drone_or_not": balanced_accuracy(
            (str(truth != NO_DRONE), str(said != NO_DRONE)) for truth, said in answers
        ),
        "confusion": _confusion(answers),
        "failures": failures,
    }
