// SPDX-License-Identifier: GPL-3.0-or-later
// A colour for each label.

/** Only what has alerted stands out: a drone's label on a stray burst is the network's guess. */
export class Colors {
  #style;
  #assigned = new Map();
  #active = new Set();

  constructor(style) {
    this.#style = style;
  }

  note(alerts) {
    const { loud } = this.#style;
    this.#active = new Set([...alerts].sort((one, other) => one.id - other.id).map((alert) => alert.label));
    for (const label of this.#active) {
      if (!this.#assigned.has(label)) this.#assigned.set(label, loud[this.#assigned.size % loud.length]);
    }
  }

  isLoud(label) {
    return this.#active.has(label);
  }

  isGuess(label) {
    return !this.isLoud(label) && (label === "other" || !(label in this.#style.calm));
  }

  of(label) {
    return this.isLoud(label) ? this.#assigned.get(label) : (this.#style.calm[label] ?? this.#style.guess);
  }
}
