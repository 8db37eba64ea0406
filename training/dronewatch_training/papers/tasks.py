# SPDX-License-Identifier: GPL-3.0-or-later
"""The papers' classification tasks, the models tried on each, and the figures that were published."""

from dataclasses import dataclass, field

from dronewatch.recordings.dronerf import DroneRfName

Codes = tuple[str, ...]  # one class of DroneRF, or two whose segments are added


@dataclass(frozen=True)
class Entry:
    """A model in a table. `form` replaces its framer's usual form."""

    architecture: str
    form: str | None = None

    @property
    def name(self) -> str:
        return f"{self.architecture}-{self.form}" if self.form else self.architecture


@dataclass(frozen=True)
class Task:
    """`classes` gives each label's sources. `published` gives a model's accuracy and, if known, its F1."""

    name: str
    title: str
    paper: int
    classes: dict[str, tuple[Codes, ...]]
    entries: tuple[Entry, ...]
    published: dict[str, tuple[float, float | None]] = field(default_factory=dict)

    @property
    def mixes(self) -> bool:
        return any(len(codes) == 2 for sources in self.classes.values() for codes in sources)

    @property
    def shares(self) -> tuple[float, float]:
        """Of the validation and the test set."""
        return (0.0, 0.3) if self.paper == 1 else (0.1, 0.1)


def _by_mode(*codes: str) -> dict[str, tuple[Codes, ...]]:
    names = [DroneRfName(code, 0, "L") for code in codes]
    return {f"{name.drone}_{name.mode}": ((name.code,),) for name in names}


_BEBOP, _AR, _PHANTOM = "10000", "10100", "11000"
_PARROTS = (_BEBOP, "10001", "10010", "10011", _AR, "10101", "10110", "10111")
_BACKGROUND: dict[str, tuple[Codes, ...]] = {"background": (("00000",),)}
_TYPES = _BACKGROUND | {"bebop": ((_BEBOP,),), "ar": ((_AR,),), "phantom": ((_PHANTOM,),)}
_TYPES_IN_ANY_MODE = _TYPES | {
    "bebop": tuple((code,) for code in _PARROTS[:4]),
    "ar": tuple((code,) for code in _PARROTS[4:]),
}
_PAIRS: dict[str, tuple[Codes, ...]] = {
    "bebop_and_ar": ((_BEBOP, _AR),),
    "bebop_and_phantom": ((_BEBOP, _PHANTOM),),
    "ar_and_phantom": ((_AR, _PHANTOM),),
}

_TABLE_3 = {
    "dc-cnn": (0.9950, 0.7410),
    "cldnn": (0.9765, 0.7036),
    "dr-cnn-2d": (0.9293, 0.5928),
    "dr-cnn-1d": (0.9146, 0.6644),
    "fcn": (0.8505, 0.4212),
    "lstm": (0.5563, 0.2394),
    "td-rf": (0.8674, 0.4678),
    "td-dt": (0.5393, 0.2269),
    "td-svm": (0.2348, 0.1205),
}
_FIRST = tuple(map(Entry, [*_TABLE_3, "dc-cnn-compact"]))
_SECOND = tuple(map(Entry, ["resnet-stft", "psd-cnn", "psd-svm", "resnet-stft-compact"]))
_FORMS = (Entry("resnet-stft", "cutting"), Entry("resnet-stft", "averaged"))


def _first(name: str, title: str, classes: dict[str, tuple[Codes, ...]], column: int) -> Task:
    return Task(
        name, title, 1, classes, _FIRST, {model: (row[column], None) for model, row in _TABLE_3.items()}
    )


def _second(
    name: str,
    title: str,
    classes: dict[str, tuple[Codes, ...]],
    resnet: tuple[float, float | None],
    psd: tuple[float, float | None],
    more: tuple[Entry, ...] = (),
) -> Task:
    return Task(name, title, 2, classes, _SECOND + more, {"resnet-stft": resnet, "psd-cnn": psd})


_ANY_DRONE = _BACKGROUND | {"drone": tuple((code,) for code in (*_PARROTS, _PHANTOM))}
_ALL_MODES = _BACKGROUND | _by_mode(*_PARROTS, _PHANTOM)
TASKS = {
    task.name: task
    for task in (
        _first("4-classes", "Background and three types, from single frames", _TYPES, 0),
        _first("8-classes", "Two types in four modes, from single frames", _by_mode(*_PARROTS), 1),
        _second("I", "Present or not", _ANY_DRONE, (1, 1), (1, 1)),
        _second("II-A", "Background and three types", _TYPES_IN_ANY_MODE, (0.985, 1), (0.955, 0.98), _FORMS),
        _second("II-B", "Three pairs of types", _PAIRS, (1, 1), (0.947, 0.98)),
        _second(
            "II-C",
            "Background, three types and three pairs",
            _TYPES_IN_ANY_MODE | _PAIRS,
            (0.987, 1),
            (0.811, 0.924),
            _FORMS,
        ),
        _second("III", "Background and every type and mode", _ALL_MODES, (0.682, None), (0.697, None)),
    )
}
