# SPDX-License-Identifier: GPL-3.0-or-later
"""Events for people to read, and a progress bar."""

import time
from collections.abc import Sequence

from rich import progress
from rich.console import Console
from rich.text import Text

from dronewatch.events import Alert, Detection, Progress
from dronewatch.outputs.output import Output
from dronewatch.reports import Event, Health, Summary

BAR_DELAY_S = 1.0
_INDENT = " " * 21
_ADVICE = {
    "no_signal": "no signal: the samples do not change. Check the radio, its gain and the sample format",
    "clipping": "the input is clipping. Lower the gain",
    "non_finite": "some samples are not finite, and count as zeros. Check the sample format",
    "lost_samples": "samples are missing from the stream",
}


def printable(text: object) -> str:
    """Control and direction characters become escapes, so that text from the air stays text."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class PipeConsole(Console):
    def on_broken_pipe(self) -> None:
        self.quiet = True
        raise BrokenPipeError  # rich would exit on the spot, without closing the other outputs


class Terminal(Output):
    """With `offsets`, frequencies are shown with a sign, as offsets from an unknown centre."""

    def __init__(self, console: Console, bursts: bool = False, offsets: bool = False) -> None:
        self._console, self._bursts = console, bursts
        self._sign = "+" if offsets else ""
        self._problems: tuple[str, ...] = ()
        self._described: dict[int, Alert] = {}
        self._alerted: dict[str, None] = {}

    def write(self, events: Sequence[Event]) -> None:
        lines: list[Text] = []
        for event in events:
            if isinstance(event, Alert):
                lines += self._alert(event)
            elif isinstance(event, Detection) and self._bursts:
                burst = f"{'':4}{self._signal(event)}  {event.duration_s * 1e3:.3f} ms"
                lines.append(_line(event.time_s, "burst", "dim", Text(burst, "dim")))
            elif isinstance(event, Health):
                lines += self._health(event)
            elif isinstance(event, Summary):
                lines += self._summary(event)
        if lines:
            self._console.print(Text("\n").join(lines), soft_wrap=True)

    def _signal(self, event: Alert | Detection) -> str:
        return (
            f"{printable(event.label):<13}{event.center_hz / 1e6:{self._sign}9.3f} MHz"
            f"  {event.bandwidth_hz / 1e6:5.2f} MHz wide  SNR {event.snr_db:2.0f} dB  {event.confidence:4.0%}"
        )

    def _alert(self, alert: Alert) -> list[Text]:
        before, self._described[alert.id] = self._described.get(alert.id), alert
        self._alerted[printable(alert.label)] = None
        if alert.state == "start":
            word, style = ("DRONE", "bold red") if alert.severity == "high" else ("SUSPECT", "bold yellow")
        else:
            word, style = ("update", "cyan") if alert.state == "update" else ("ended", "green")
        headline = Text(f"#{alert.id:<3}{self._signal(alert)}", "bold" if alert.state == "start" else "")
        lines = [_line(alert.time_s, word, style, headline)]
        if alert.state == "end":
            del self._described[alert.id]
        elif before is None or before.evidence != alert.evidence:
            lines.append(Text(_INDENT + printable(alert.evidence)))
        if alert.identity and (before is None or before.identity != alert.identity):
            facts = (
                f"{key} {round(v, 6) if isinstance(v, float) else v}" for key, v in alert.identity.items()
            )
            lines.append(Text(_INDENT + printable(", ".join(facts)), "bold"))
        return lines

    def _health(self, health: Health) -> list[Text]:
        before, self._problems = self._problems, health.problems
        if before and not health.problems:
            return [_line(health.time_s, "health", "green", Text("the input is healthy again"))]
        new = [problem for problem in health.problems if problem not in before]
        return [_line(health.time_s, "health", "yellow", Text(_ADVICE.get(name, name))) for name in new]

    def _summary(self, summary: Summary) -> list[Text]:
        if summary.alerts:
            verdict = Text(f"{counted(summary.alerts, 'alert')}: {', '.join(self._alerted)}.", "bold red")
        elif self._problems:
            verdict = Text("No drone found, but the input was not healthy.", "bold yellow")
        else:
            verdict = Text("No drone found.", "bold green")
        read = f"{'Read' if summary.complete else 'Stopped after'} {counted(summary.samples, 'sample')}"
        dropped = f", {summary.dropped:,} not examined" if summary.dropped else ""
        heard = ", ".join(f"{count:,} {printable(label)}" for label, count in summary.labels.items())
        bursts = counted(summary.bursts, "burst") + (f": {heard}" if heard else "")
        return [Text(f"{read} ({summary.duration_s:.4g} s){dropped}. {bursts}."), verdict]


def _line(time_s: float, word: str, style: str, text: Text) -> Text:
    return Text.assemble((f"{time_s:9.4f} s  ", "dim"), (f"{word:<8}", style), text)


class ProgressBar(Output):
    """Appears on a terminal once a run has lasted a second. List it before the outputs that print."""

    def __init__(self, console: Console, duration_s: float) -> None:
        self._bar = progress.Progress(
            progress.BarColumn(),
            progress.TextColumn("{task.completed:.2f} of {task.total:.2f} s"),
            progress.TimeRemainingColumn(),
            console=console,
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
        )
        self._task = self._bar.add_task("", total=duration_s)
        self._due_s = time.monotonic() + BAR_DELAY_S

    def write(self, events: Sequence[Event]) -> None:
        for event in events:
            if isinstance(event, Progress):
                self._bar.update(self._task, completed=event.time_s)
            elif isinstance(event, Summary):
                return self.close()
        if time.monotonic() >= self._due_s:
            self._bar.start()
        return None

    def close(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()
