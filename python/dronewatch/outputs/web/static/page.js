// SPDX-License-Identifier: GPL-3.0-or-later
// Keeps asking the monitor for news, and says so loudly when no answer comes.

import { Colors } from "./colors.js";
import * as panels from "./panels.js";
import { clock, element, printable, show, showEntries } from "./text.js";
import { Waterfall } from "./waterfall.js";

const STATE_MS = 400;
const WATERFALL_MS = 120;
const TIMEOUT_MS = 4000;

const byId = (id) => document.getElementById(id);
let run = null; // what belongs to one start of the monitor
let paused = false;

class Refused extends Error {}

async function ask(path) {
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  if (/[^ -~]/.test(token ?? "")) throw new Refused();
  const response = await fetch(`api/${path}`, { headers, signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (response.status === 401) throw new Refused();
  if (!response.ok) throw new Error(`status ${response.status}`);
  return response.json();
}

/** A browser never sends the part after #, so a token there reaches no log. */
function takeTokenFromAddress() {
  const [, token] = location.hash.match(/^#token=(.+)/) ?? [];
  if (!token) return;
  sessionStorage.setItem("token", new URLSearchParams(`token=${token.replace(/[+&]/g, encodeURIComponent)}`).get("token"));
  history.replaceState(null, "", location.pathname);
}

function announce(verdicts) {
  show(byId("banners"), verdicts.map(panels.banner));
  document.title = printable([...verdicts.map((each) => each.headline), run?.state.sensor_id ?? "dronewatch"].join(" · "));
}

async function startRun(state) {
  const style = await ask("style");
  const colors = new Colors(style);
  run = { state, style, colors, waterfall: new Waterfall(byId("waterfall"), style, colors), cursor: 0 };
  byId("scale").textContent = `dark to white: noise floor to +${style.range_db} dB · hatched: no samples`;
}

function showState(connected) {
  const { state, style, colors } = run;
  document.querySelector("main").hidden = false;
  document.body.classList.toggle("stale", !connected);
  document.body.classList.toggle("deaf", state.status === "deaf");
  byId("alerts-title").textContent = connected ? "Active alerts" : "Last known alerts";
  show(byId("sensor-id"), [element("bdi", state.sensor_id)]);
  show(byId("source"), [element("bdi", state.source)]);
  show(byId("alerts"), panels.alerts(state, style, colors));
  show(byId("legend"), panels.legend(state, colors));
  show(byId("health"), panels.health(state, connected));
  showEntries(byId("history"), panels.history(state, style));
}

function showFailure(error) {
  const refused = error instanceof Refused;
  byId("sign-in").hidden = !refused;
  if (refused) {
    const detail = sessionStorage.getItem("token") ? "That token is wrong." : "Enter this sensor's token.";
    announce([{ kind: "fault", headline: "Token needed", detail }]);
  } else {
    const since = run ? ` since ${clock(run.state.now)}` : "";
    const detail = `No word from the sensor${since}. A drone could go unnoticed. Trying again.`;
    announce([{ kind: "fault", headline: "Connection lost", detail }]);
  }
  if (run) showState(false);
}

async function updateState() {
  const state = await ask("state");
  if (state.started_at !== run?.state.started_at) await startRun(state);
  run.state = state;
  run.colors.note(state.alerts);
  byId("sign-in").hidden = true;
  announce(panels.verdicts(state, run.style));
  showState(true);
}

async function updateWaterfall() {
  const current = run;
  if (!current || paused || document.hidden || document.body.classList.contains("stale")) return;
  const news = await ask(`waterfall?after=${current.cursor}`);
  current.cursor = news.cursor;
  current.waterfall.add(news);
  current.waterfall.draw(current.state);
}

async function repeat(step, pauseMs, onError) {
  try {
    await step();
  } catch (error) {
    onError(error);
  } finally {
    setTimeout(repeat, pauseMs, step, pauseMs, onError);
  }
}

byId("pause").addEventListener("click", () => {
  paused = !paused;
  byId("pause").textContent = paused ? "Resume" : "Pause";
  byId("waterfall-title").textContent = paused ? "Waterfall, paused" : "Waterfall";
});
byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", byId("token").value.trim());
  byId("token").value = "";
});
addEventListener("resize", () => run?.waterfall.draw(run.state));
addEventListener("hashchange", takeTokenFromAddress);

takeTokenFromAddress();
announce([{ kind: "waiting", headline: "Connecting", detail: "Waiting for the sensor." }]);
repeat(updateState, STATE_MS, showFailure);
repeat(updateWaterfall, WATERFALL_MS, console.warn);
