# SPDX-License-Identifier: GPL-3.0-or-later
"""The words that all outputs use for people."""

from dronewatch.events import Alert, Identity

ADVICE = {
    "no_signal": "no signal: the samples do not change. Check the radio, its gain and the sample format",
    "low_gain": "the input is little but rounding errors or DC. Raise the gain, and check the antenna",
    "clipping": "the input is clipping. Lower the gain",
    "non_finite": "some samples are not finite, and count as zeros. Check the sample format",
    "lost_samples": "samples are missing from the stream",
    "stalled": "no samples are arriving. Check the radio and its cable",
    "unplugged": "the radio cannot be opened. Check its cable and its power",
    "starting": "the radio has sent no samples yet",
    "overload": "the computer is too slow, so some samples are not examined. Lower the rate",
    "failed": "the monitor has failed and is not listening. See its log",
    "stopped": "the monitor has stopped listening",
}
DEAFENING = frozenset({"no_signal", "stalled", "unplugged", "starting", "failed", "stopped"})


def advice(problem: str) -> str:
    return ADVICE.get(problem, problem)


def printable(text: object) -> str:
    """Control and direction characters become escapes, so that text from the air stays text."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def state_word(alert: Alert) -> str:
    if alert.state == "start":
        return "DRONE" if alert.severity == "high" else "SUSPECT"
    return "update" if alert.state == "update" else "ended"


def headline(alert: Alert) -> str:
    """Holds no text from the air."""
    return f"{state_word(alert)} #{alert.id} {printable(alert.label)} at {alert.center_hz / 1e6:.1f} MHz"


def identity_text(identity: Identity) -> str:
    return printable(
        ", ".join(f"{key} {round(v, 6) if isinstance(v, float) else v}" for key, v in identity.items())
    )
