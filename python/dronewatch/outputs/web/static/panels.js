// SPDX-License-Identifier: GPL-3.0-or-later
// Turns the sensor's state into banners, alert cards, health and history.

import { clock, counted, duration, element, megahertz, number, percent, sentence, spans, words } from "./text.js";

const SIGNS = { drone: "▲", fault: "✕", caution: "◆", clear: "✓", waiting: "…" };
const TITLES = { wifi_drone: "Wi-Fi drone", remote_id: "Remote ID", unknown_link: "Unknown link" };
const UNITS = { m: "m", m_s: "m/s", mps: "m/s", deg: "°", s: "s", db: "dB" };
const HEALTH_FIGURES = [
  ["noise_floor_db", "Noise floor", (value) => `${number(value, 1)} dBFS/Hz`],
  ["band_coverage", "Band heard at once", percent],
  ["time_coverage", "Time examined", percent],
  ["lost", "Lost samples", number],
  ["shed", "Shed samples", number],
  ["clipped", "Clipped samples", number],
  ["non_finite", "Invalid samples", number],
  ["overflows", "Overflows", number],
  ["reopened", "Radio reopenings", number],
];

const title = (label, style) => style.titles[label] ?? TITLES[label] ?? label;
const fact = (name, value) => element("div", element("dt", name), element("dd", String(value)));

function tinted(node, color) {
  node.style.setProperty("--tint", color);
  return node;
}

export function banner({ kind, headline, detail }) {
  const text = element("p", element("strong", headline), detail);
  const sign = element("span.sign", SIGNS[kind]);
  sign.ariaHidden = "true";
  return element(`div.banner.${kind}`, sign, text);
}

/** What the banners say, the gravest first. Only a sensor that is listening can give the all-clear. */
export function verdicts(state, style) {
  const result = [];
  const problems = [...state.problems.map((problem) => problem.text), state.health?.detail]
    .filter(Boolean).map((text) => sentence(text).replace(/\.?$/, ".")).join(" ");
  const names = [...new Set(state.alerts.map((alert) => title(alert.label, style)))].slice(0, 4).join(" · ");
  const detail = `${counted(state.alert_count, "active alert")}: ${names}`;
  const add = (kind, headline, detail) => result.push({ kind, headline, detail });

  if (state.alerts[0]?.severity === "high") add("drone", "Drone detected", detail);
  if (state.status === "deaf") add("fault", "Sensor is deaf", `A drone could go unnoticed. ${problems}`);
  if (state.status === "stopped") add("fault", "Monitor has stopped", "Nothing is being watched.");
  if (state.alerts[0]?.severity === "low") add("caution", "Suspect signal", detail);
  if (state.status === "impaired") add("caution", "Sensor is impaired", problems);
  if (state.status === "starting") add("waiting", "Starting", "No samples have been examined yet.");
  if (!result.length) add("clear", "No drone heard", "The sensor is listening.");
  return result;
}

function identity(alert) {
  const facts = Object.entries(alert.identity ?? {}).map(([key, value]) => {
    const [, name = key, unit] = key.match(/^(.+?)_(m|m_s|mps|deg|s|db)$/) ?? [];
    const shown = typeof value === "number" ? Number(value.toFixed(6)) : (value ?? "unknown");
    return fact(words(name).replace(/\b(id|ssid|mac|uuid|gps)\b/gi, (word) => word.toUpperCase()),
      unit ? `${shown} ${UNITS[unit]}` : shown);
  });
  return facts.length ? element("dl.identity", ...facts) : null;
}

const signal = (alert) =>
  `${megahertz(alert.center_hz)} · ${megahertz(alert.bandwidth_hz)} wide · SNR ${number(alert.snr_db)} dB`;

export function alerts(state, style, colors) {
  const cards = state.alerts.map((alert) => {
    const heading = element("h3",
      element("span.tag", `#${alert.id}`),
      element("span", title(alert.label, style)),
      element(`span.severity.${alert.severity}`, alert.severity === "high" ? "▲ DRONE" : "◆ SUSPECT"));
    const age = `${alert.label} · confidence ${percent(alert.confidence)} · for ${duration(alert.started_at, state.now)}`;
    const figures = element("p.faint", signal(alert), element("br"), age);
    const card = element("article.alert", heading, element("p", sentence(alert.evidence)), figures, identity(alert));
    return tinted(card, colors.of(alert.label));
  });
  const unlisted = state.alert_count - cards.length;
  if (unlisted) cards.push(element("p.empty", `And ${number(unlisted)} more.`));
  return cards.length ? cards : [element("p.empty", "None.")];
}

export function legend(state, colors) {
  const entries = Object.entries(state.bursts).sort(
    ([one], [other]) => colors.isLoud(other) - colors.isLoud(one) || one.localeCompare(other));
  return entries.map(([label, count]) => {
    const item = element(colors.isLoud(label) ? "li.loud" : "li", `${label} `, element("span.faint", number(count)));
    return tinted(item, colors.of(label));
  });
}

export function health(state, connected) {
  const heard = spans(state).map(([low, high]) => `${megahertz(low).replace(" MHz", "")} to ${megahertz(high)}`);
  const figures = HEALTH_FIGURES.filter(([key]) => state.health?.[key] != null)
    .map(([key, name, format]) => fact(name, format(state.health[key])));
  return [
    fact("State", connected ? words(state.status) : "Unknown"),
    fact(state.centers_hz.includes(0) ? "Offsets heard" : "Band", heard.join(", ") || "unknown"),
    fact("Sample rate", `${number(state.sample_rate_hz / 1e6, 3)} MS/s`),
    fact("Running for", duration(state.started_at, state.now)),
    ...figures,
  ];
}

function pastAlert(alert, style) {
  const heading = `${alert.severity === "high" ? "▲" : "◆"} #${alert.id} ${title(alert.label, style)}`;
  const facts = [`ended after ${duration(alert.started_at, alert.logged_at)}`, alert.identity?.serial];
  return element("details",
    element("summary", element("b", heading), element("span.faint", ` ${facts.filter(Boolean).join(" · ")}`)),
    element("p", sentence(alert.evidence)), element("p.faint", signal(alert)), identity(alert));
}

function healthChange({ problems }) {
  return element("p", problems.length ? `✕ Sensor: ${problems.map(words).join(", ")}` : "✓ Sensor healthy again");
}

export function history(state, style) {
  const entries = state.history.map((entry) => {
    const what = entry.type === "alert" ? pastAlert(entry, style) : healthChange(entry);
    return element("li", element("time", clock(entry.logged_at)), what);
  });
  return entries.length ? entries : [element("li.empty", "No alert has ended and no fault has come up.")];
}
