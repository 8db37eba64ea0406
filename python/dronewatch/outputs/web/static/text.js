// SPDX-License-Identifier: GPL-3.0-or-later
// Numbers and names as people read them, and the one way in which text enters the page.

/** Control and direction characters become escapes, so that text from the air cannot disguise itself. */
export function printable(text) {
  return String(text).replace(/[\p{C}\p{Zl}\p{Zp}]/gu, (char) => `\\u{${char.codePointAt(0).toString(16)}}`);
}

/** `name` is a tag and its classes, such as "p.faint". Strings become text nodes, never markup. */
export function element(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  node.append(...children.filter(Boolean).map((child) => (child instanceof Node ? child : printable(child))));
  return node;
}

/** Touches only what differs, so that selected text and a screen reader's place survive. */
export function show(parent, nodes) {
  const before = [...parent.childNodes];
  nodes.forEach((node, index) => {
    const old = before[index];
    if (!old) parent.append(node);
    else if (old.cloneNode().isEqualNode(node.cloneNode())) show(old, [...node.childNodes]);
    else old.replaceWith(node);
  });
  before.slice(nodes.length).forEach((node) => node.remove());
}

/** For entries that come and go but never change: one that the reader has opened stays open. */
export function showEntries(parent, nodes) {
  const wanted = new Set(nodes.map((node) => node.textContent));
  for (const old of [...parent.children]) if (!wanted.has(old.textContent)) old.remove();
  nodes.forEach((node, index) => {
    const old = parent.children[index] ?? null;
    if (old?.textContent !== node.textContent) parent.insertBefore(node, old);
  });
  while (parent.children.length > nodes.length) parent.lastElementChild.remove();
}

export const number = (value, digits = 0) =>
  value == null ? "unknown" : value.toLocaleString("en", { maximumFractionDigits: digits });
export const percent = (share) => (share == null ? "unknown" : `${number(100 * share)}%`);
export const megahertz = (hertz) => (hertz == null ? "unknown" : `${Number((hertz / 1e6).toFixed(2))} MHz`);
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const words = (name) => sentence(name.replaceAll("_", " "));

export const clock = (moment) =>
  new Date(moment).toLocaleString([], {
    month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23",
  });

export function duration(from, to) {
  const seconds = Math.max(0, Math.round((new Date(to) - new Date(from)) / 1000));
  const [minutes, hours, days] = [60, 3600, 86400].map((unit) => Math.floor(seconds / unit));
  if (days) return `${days} d ${hours % 24} h`;
  if (hours) return `${hours} h ${minutes % 60} min`;
  return minutes ? `${minutes} min ${seconds % 60} s` : `${seconds} s`;
}

/** Runs of tunings that touch, as [low, high] in hertz. */
export function spans(state) {
  const half = state.sample_rate_hz / 2;
  const result = [];
  for (const center of state.centers_hz) {
    const last = result.at(-1);
    if (last && center - half <= last[1] + half) last[1] = center + half;
    else result.push([center - half, center + half]);
  }
  return result;
}
