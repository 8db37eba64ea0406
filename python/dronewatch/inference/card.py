# SPDX-License-Identifier: GPL-3.0-or-later
"""The model card: what an ONNX file says about itself."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from dronewatch.errors import InputError

CARD_KEY = "dronewatch.card"
CARD_VERSION = 1
RATE_TOLERANCE = 1e-4
MODELS_FOLDER = Path(__file__).parent.parent / "models"
DEFAULT_MODEL = MODELS_FOLDER / "bursts.onnx"


@dataclass(frozen=True)
class ModelCard:
    """Everything needed to feed a model and to read its output.

    `sample_rates_hz` is the lowest and highest rate per band; `band_count` is None if one or two will do.
    Below `rejection_threshold` a drone's label becomes `other`.
    """

    architecture: str
    labels: tuple[str, ...]
    drone_labels: tuple[str, ...]
    framer: str
    sample_rates_hz: tuple[float, float]
    trained_on: str
    framer_parameters: dict[str, Any] = field(default_factory=dict)
    band_count: int | None = None
    rejection_threshold: float = 0.0
    details: dict[str, Any] = field(default_factory=dict)  # the command that made it, scores and the like
    own_labels: tuple[str, ...] = ()  # the drone labels that fine-tuning added, which win over built-in names

    def __post_init__(self) -> None:
        if not self.labels or not all(isinstance(label, str) for label in self.labels):
            raise ValueError("labels must be a list of names")
        if not set(self.drone_labels) <= set(self.labels):
            raise ValueError("drone_labels must be among the labels")
        if not set(self.own_labels) <= set(self.drone_labels):
            raise ValueError("own_labels must be among the drone_labels")
        lowest_hz, highest_hz = self.sample_rates_hz
        if not 0 < lowest_hz <= highest_hz:
            raise ValueError("sample_rates_hz must be the lowest and the highest rate")
        if not 0 <= self.rejection_threshold <= 1:
            raise ValueError("rejection_threshold must be from 0 to 1")
        if self.band_count not in (None, 1, 2):
            raise ValueError("band_count must be 1, 2 or null")
        if not all(isinstance(table, dict) for table in (self.framer_parameters, self.details)):
            raise ValueError("framer_parameters and details must be objects")

    def to_json(self) -> str:
        return json.dumps({"version": CARD_VERSION, **asdict(self)})

    @classmethod
    def from_json(cls, text: str) -> "ModelCard":
        try:
            fields = json.loads(text)
            version = fields.pop("version")
            if version != CARD_VERSION:
                raise ValueError(f"it has version {version} and this release reads {CARD_VERSION}")
            fields.update({key: tuple(value) for key, value in fields.items() if isinstance(value, list)})
            return cls(**fields)
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise InputError(
                f"the model card cannot be used: {error}. Export the model again, or upgrade dronewatch."
            ) from error
