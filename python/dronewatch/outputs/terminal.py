# SPDX-License-Identifier: GPL-3.0-or-later
"""Events for people to read, and a progress bar."""

import time
from collections.abc import Sequence

from rich import progress
from rich.console import Console
from rich.text import Text

from dronewatch.events import Alert, Detection, Progress
from dronewatch.outputs.output import Output
from dronewatch.outputs.wording import DEAFENING, advice, counted, identity_text, printable, state_word
from dronewatch.reports import Event, Health, Summary
from dronewatch.units import format_hz

BAR_DELAY_S = 1.0
STATUS_INTERVAL_S = 600.0
_INDENT = " " * 21
_STYLES = {"DRONE": "bold red", "SUSPECT": "bold yellow", "update": "cyan", "ended": "green"}


class PipeConsole(Console):
    def on_broken_pipe(self) -> None:
        self.quiet = True
        raise BrokenPipeError  # rich would exit on the spot, without closing the other outputs


class Terminal(Output):
    """With `offsets`, frequencies are shown with a sign, as offsets from an unknown centre.

    A live run is timed by the local clock, and says now and then that it is still listening.
    """

    def __init__(
        self, console: Console, bursts: bool = False, offsets: bool = False, is_live: bool = False
    ) -> None:
        self._console, self._bursts, self._is_live = console, bursts, is_live
        self._status_due_s = 0.0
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
                lines.append(self._line(event.time_s, "burst", "dim", Text(burst, "dim")))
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
        word = state_word(alert)
        headline = Text(f"#{alert.id:<3}{self._signal(alert)}", "bold" if alert.state == "start" else "")
        lines = [self._line(alert.time_s, word, _STYLES[word], headline)]
        if alert.state == "end":
            del self._described[alert.id]
        elif before is None or before.evidence != alert.evidence:
            lines.append(Text(_INDENT + printable(alert.evidence)))
        if alert.identity and (before is None or before.identity != alert.identity):
            lines.append(Text(_INDENT + identity_text(alert.identity), "bold"))
        return lines

    def _health(self, health: Health) -> list[Text]:
        before, self._problems = self._problems, health.problems
        lines = []
        if before and not health.problems:
            lines.append(self._line(health.time_s, "health", "green", Text("the input is healthy again")))
        for name in health.problems:
            if name not in before:
                word, style = ("DEAF", "bold red") if name in DEAFENING else ("health", "yellow")
                text = advice(name)
                if health.detail and name in DEAFENING:
                    text += f" ({printable(health.detail)})"
                lines.append(self._line(health.time_s, word, style, Text(text)))
        if (
            self._is_live
            and (lines or time.monotonic() >= self._status_due_s)
            and (status := _status(health))
        ):
            self._status_due_s = time.monotonic() + STATUS_INTERVAL_S
            lines.append(self._line(health.time_s, "status", "dim", Text(status, "dim")))
        return lines

    def _line(self, time_s: float, word: str, style: str, text: Text) -> Text:
        when = time.strftime("%a %H:%M:%S ") if self._is_live else f"{time_s:9.4f} s  "
        return Text.assemble((when, "dim"), (f"{word:<8}", style), text)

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


def _status(health: Health) -> str:
    facts = []
    if health.problems:
        facts.append(", ".join(health.problems))
    if any(health.centers_hz):
        facts.append("tuned to " + " and ".join(map(format_hz, health.centers_hz)))
    if health.noise_floor_db is not None:
        facts.append(f"floor {health.noise_floor_db:.0f} dB/Hz")
    for share, whole in ((health.band_coverage, "band"), (health.time_coverage, "time")):
        if share is not None:
            facts.append(f"{share:.0%} of the {whole}")
    counts = {
        "overflow": health.overflows,
        "lost sample": health.lost,
        "shed sample": health.shed,
        "reopening": health.reopened,
    }
    return ", ".join(facts + [counted(count, noun) for noun, count in counts.items() if count])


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
                self.close()
                return
        if time.monotonic() >= self._due_s:
            self._bar.start()

    def close(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()
