// SPDX-License-Identifier: GPL-3.0-or-later
// Draws the waterfall: frequency across, the newest row on top, a box around each burst.

import { printable, spans } from "./text.js";

const [PAPER, FAINT, LINE] = ["#0d1117", "#9ba6b2", "#343c46"];
const [LEFT, BOTTOM, PANEL_GAP, TAG_HEIGHT, MIN_BOX, MIN_NAMED_PANEL] = [32, 22, 10, 18, 4, 150]; // pixels
const MAX_BOXES = 1500; // of each label
const MAX_CALM_BOXES = 60; // of each label; more are drawn faintly, or they would hide the signals
const MAX_ALERT_TAGS = 8;
const [JOIN_ROWS, WIDE_JOIN_ROWS, WIDE_HZ] = [1, 12, 5e6]; // a hopper's narrow packets stay apart

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= least);
}

export class Waterfall {
  #canvas; #context; #style; #colors; #palette;
  #strips = new Map(); // by centre: its rows of pixels by number, and a canvas to scale them from
  #boxes = new Map(); // by label, the oldest first
  #tagged = new Map(); // by label: the box that carries its name
  #newestRow = 0;
  #tags = [];

  constructor(canvas, style, colors) {
    this.#canvas = canvas;
    this.#context = canvas.getContext("2d");
    this.#style = style;
    this.#colors = colors;
    this.#palette = new Uint32Array(Uint8Array.from(style.power.flat()).buffer);
  }

  add({ rows, bursts }) {
    for (const row of rows) this.#addRow(...row);
    for (const [center, { rows: kept }] of this.#strips) {
      for (const row of kept.keys()) if (row <= this.#newestRow - this.#style.rows) kept.delete(row);
      if (!kept.size) this.#strips.delete(center);
    }
    const oldest = (this.#newestRow - this.#style.rows) * this.#style.row_s;
    for (const [label, news] of Object.entries(bursts)) {
      const boxes = (this.#boxes.get(label) ?? []).filter((box) => box.end > oldest);
      for (const burst of news) this.#addBurst(boxes, ...burst);
      this.#boxes.set(label, boxes.slice(-MAX_BOXES));
    }
  }

  #addRow(row, center, encoded) {
    const levels = atob(encoded);
    const count = this.#style.rows;
    if (!this.#strips.has(center)) {
      const canvas = Object.assign(document.createElement("canvas"), { width: levels.length, height: count });
      this.#strips.set(center, { canvas, image: new ImageData(levels.length, count), rows: new Map() });
    }
    const pixels = new Uint32Array(levels.length);
    for (let bin = 0; bin < levels.length; bin++) pixels[bin] = this.#palette[levels.charCodeAt(bin)];
    this.#strips.get(center).rows.set(row, pixels);
    this.#newestRow = Math.max(this.#newestRow, row);
  }

  /** Bursts that follow closely on one channel share a box: at this scale they would be a solid block. */
  #addBurst(boxes, start, duration, center, width) {
    const [low, high, end] = [center - width / 2, center + width / 2, start + duration];
    const gap = (width > WIDE_HZ ? WIDE_JOIN_ROWS : JOIN_ROWS) * this.#style.row_s;
    const same = boxes.slice(-30).findLast((box) =>
      start - box.end < gap && Math.abs(box.low - low) + Math.abs(box.high - high) < width / 4);
    if (same) same.end = Math.max(same.end, end);
    else boxes.push({ start, end, low, high });
  }

  draw(state) {
    const canvas = this.#canvas, context = this.#context, ratio = devicePixelRatio;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight - BOTTOM];
    if (width <= LEFT) return;
    [canvas.width, canvas.height] = [width * ratio, canvas.clientHeight * ratio];
    context.scale(ratio, ratio);
    context.textBaseline = "middle";

    const shown = this.#style.rows * this.#style.row_s;
    const y = (time) => (((this.#newestRow + 1) * this.#style.row_s - time) / shown) * height;
    const bands = spans(state);
    const weights = bands.map(([low, high]) => Math.sqrt(high - low)); // keeps a narrow band readable
    const scale = (width - LEFT - PANEL_GAP * (bands.length - 1)) / weights.reduce((sum, each) => sum + each, 0);
    let left = LEFT;
    bands.forEach(([low, high], index) => {
      const panel = { low, high, left, width: weights[index] * scale, height, y };
      panel.x = (hertz) => panel.left + ((hertz - low) / (high - low)) * panel.width;
      this.#drawFrequencies(panel);
      context.save();
      context.beginPath();
      context.rect(left, 0, panel.width, height);
      context.clip();
      this.#drawPower(panel, state.sample_rate_hz);
      this.#drawBursts(panel, state.alerts);
      context.restore();
      context.strokeStyle = LINE;
      context.strokeRect(left - 0.5, 0.5, panel.width, height - 1);
      left += panel.width + PANEL_GAP;
    });
    this.#drawTimes(shown, height);
  }

  #drawPower(panel, rate) {
    const context = this.#context;
    context.strokeStyle = LINE;
    context.beginPath();
    for (let x = panel.left - panel.height; x < panel.left + panel.width; x += 12) {
      context.moveTo(x, panel.height);
      context.lineTo(x + panel.height, 0);
    }
    context.stroke();
    for (const [center, { canvas, image, rows }] of this.#strips) {
      if (center < panel.low || center > panel.high) continue;
      const pixels = new Uint32Array(image.data.buffer).fill(0);
      for (const [row, line] of rows) pixels.set(line, (this.#newestRow - row) * image.width);
      canvas.getContext("2d").putImageData(image, 0, 0);
      const [from, to] = [panel.x(center - rate / 2), panel.x(center + rate / 2)];
      context.drawImage(canvas, from, 0, to - from, panel.height);
    }
  }

  #drawBursts(panel, alerts) {
    const context = this.#context, colors = this.#colors;
    const within = (low, high) => high > panel.low && low < panel.high;
    const labels = [...this.#boxes.keys()].sort((one, other) => colors.isLoud(one) - colors.isLoud(other));
    const names = [];
    for (const label of labels) {
      const loud = colors.isLoud(label);
      const boxes = this.#boxes.get(label).filter((box) => within(box.low, box.high) && panel.y(box.end) < panel.height);
      context.strokeStyle = colors.of(label);
      context.lineWidth = loud && boxes.length < MAX_CALM_BOXES ? 1.5 : 1;
      context.globalAlpha = loud ? 1 : boxes.length > MAX_CALM_BOXES || colors.isGuess(label) ? 0.35 : 0.8;
      context.beginPath();
      for (const box of boxes) {
        const [x, y] = [panel.x(box.low), panel.y(box.end)];
        const [wide, tall] = [panel.x(box.high) - x, panel.y(box.start) - y];
        const [padX, padY] = [wide, tall].map((size) => Math.max(0, MIN_BOX - size));
        context.rect(x - padX / 2, y - padY / 2, wide + padX, tall + padY);
      }
      context.stroke();
      if (boxes.length && !loud && !colors.isGuess(label)) names.push([label, boxes]);
    }
    context.globalAlpha = 1;

    this.#tags = [];
    for (const alert of alerts.slice(0, MAX_ALERT_TAGS)) {
      if (!within(alert.center_hz - alert.bandwidth_hz / 2, alert.center_hz + alert.bandwidth_hz / 2)) continue;
      const text = panel.width < MIN_NAMED_PANEL ? `#${alert.id}` : `#${alert.id} ${alert.label}`;
      for (let line = 0; line < MAX_ALERT_TAGS; line++) {
        const y = 4 + line * (TAG_HEIGHT + 2);
        if (this.#drawTag(panel, text, alert.label, panel.x(alert.center_hz), y)) break;
      }
    }
    for (const [label, boxes] of names) {
      // A name stays with its burst as that moves down, so that it can be read.
      const held = boxes.filter((box) => box === this.#tagged.get(`${panel.low} ${label}`));
      const chosen = [...held, ...[...boxes].reverse()].find((box) => {
        const y = Math.min(panel.y(box.start), Math.max(panel.y(box.end), 0) + panel.height / 2) + 3;
        return y > 0 && y < panel.height - TAG_HEIGHT &&
          this.#drawTag(panel, label, label, panel.x((box.low + box.high) / 2), y);
      });
      this.#tagged.set(`${panel.low} ${label}`, chosen);
    }
  }

  /** Draws nothing, and returns false, where it would cover another tag. */
  #drawTag(panel, text, label, middle, y) {
    const context = this.#context, loud = this.#colors.isLoud(label), color = this.#colors.of(label);
    context.font = `${loud ? "bold " : ""}12px system-ui, sans-serif`;
    const width = context.measureText(printable(text)).width + 12;
    const x = Math.max(panel.left + 2, Math.min(middle - width / 2, panel.left + panel.width - width - 2));
    if (this.#tags.some((tag) => Math.abs(tag.y - y) < TAG_HEIGHT && x < tag.x + tag.width && tag.x < x + width)) {
      return false;
    }
    this.#tags.push({ x, y, width });
    context.fillStyle = loud ? color : PAPER;
    context.beginPath();
    context.roundRect(x, y, width, TAG_HEIGHT, 4);
    context.fill();
    context.fillStyle = loud ? PAPER : color;
    context.textAlign = "left";
    context.fillText(printable(text), x + 6, y + TAG_HEIGHT / 2 + 1);
    return true;
  }

  #axisFont(align) {
    Object.assign(this.#context, { font: "11px system-ui, sans-serif", fillStyle: FAINT, textAlign: align });
  }

  #drawFrequencies(panel) {
    this.#axisFont("center");
    const step = roundStep(((panel.high - panel.low) * Math.min(56, panel.width / 3)) / panel.width);
    let free = panel.left - PANEL_GAP / 2;
    for (let hertz = Math.ceil(panel.low / step) * step; hertz <= panel.high; hertz += step) {
      const [x, text] = [panel.x(hertz), String(Number((hertz / 1e6).toFixed(6)))];
      const half = this.#context.measureText(text).width / 2;
      this.#context.fillRect(x - 0.5, panel.height, 1, 4);
      if (x - half < free || x + half > panel.left + panel.width) continue;
      this.#context.fillText(text, x, panel.height + 14);
      free = x + half + 8;
    }
  }

  #drawTimes(shown, height) {
    this.#axisFont("right");
    this.#context.fillText("MHz", LEFT - 7, height + 14);
    const step = roundStep(shown / 5);
    for (let age = 0; age < shown - step / 2; age += step) {
      this.#context.fillText(age ? `${age} s` : "now", LEFT - 6, Math.max(7, (age / shown) * height));
    }
  }
}
