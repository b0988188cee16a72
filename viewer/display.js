// Numbers as text, and the making of elements. Text from a capture enters the page only as text nodes.
/* exported PHASES, byId, element, swatch, formatTime, formatInstant, formatBytes, formatCount, formatRate,
   formatShare, counted */
"use strict";

/** The legend: each colour's property in the style sheet, and its meaning. */
const PHASES = {
  queue: "Queue delay",
  wait: "Device wait",
  kernel: "Execution",
  compile: "Host compilation",
  transfer: "Transfers",
};

/** @template {HTMLElement} T @param {string} id @param {new () => T} type @returns {T} */
function byId(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no ${type.name} #${id}`);
  return found;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {string} className @param {...(Node | string)} children
 */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** @param {string} phase a key of PHASES, or "mark" */
function swatch(phase) {
  const made = element("span", "swatch");
  made.style.background = `var(--${phase === "mark" ? "text" : phase})`;
  return made;
}

/**
 * About three significant digits.
 * @param {number} value
 */
function formatDigits(value) {
  const size = Math.abs(value);
  return value.toFixed(size >= 99.95 || size === 0 ? 0 : size >= 9.995 ? 1 : 2);
}

/** @param {number} microseconds @returns {[number, string]} */
function timeUnit(microseconds) {
  const size = Math.abs(microseconds);
  return size >= 999500 ? [1e6, "s"] : size >= 999.5 ? [1e3, "ms"] : [1, "µs"];
}

/** @param {number} microseconds */
function formatTime(microseconds) {
  if (Number.isNaN(microseconds)) return "";
  const [size, unit] = timeUnit(microseconds);
  return `${formatDigits(microseconds / size)} ${unit}`;
}

/**
 * A point in time, with enough digits to tell it from one `step` later, in the unit that suits `latest`.
 * @param {number} microseconds @param {number} step @param {number} latest
 */
function formatInstant(microseconds, step, latest) {
  const [size, unit] = timeUnit(latest);
  const digits = Math.min(9, Math.max(0, Math.ceil(Math.log10(size / step) - 1e-9)));
  return `${(microseconds / size).toFixed(digits)} ${unit}`;
}

/** @param {number} bytes */
function formatBytes(bytes) {
  if (bytes < 1000) return bytes > 0 ? `${bytes} B` : "";
  const power = Math.min(4, Math.floor(Math.log10(bytes / 0.9995) / 3));
  return `${formatDigits(bytes / 1000 ** power)} ${"kMGT"[power - 1]}B`;
}

const COUNT_FORMAT = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/** @param {number} count */
function formatCount(count) {
  return COUNT_FORMAT.format(count);
}

/** @param {number} count @param {string} one @param {string} many */
function counted(count, one, many) {
  return `${formatCount(count)} ${count === 1 ? one : many}`;
}

/** @param {number} gigabytesPerSecond */
function formatRate(gigabytesPerSecond) {
  return Number.isFinite(gigabytesPerSecond) ? `${formatDigits(gigabytesPerSecond)} GB/s` : "";
}

/** @param {number} fraction */
function formatShare(fraction) {
  return Number.isFinite(fraction) ? `${(100 * fraction).toFixed(Math.abs(fraction) < 0.0995 ? 1 : 0)}%` : "";
}
