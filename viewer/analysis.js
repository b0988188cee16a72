// What the viewer computes from events: totals, comparisons, and a time scale that can shorten idle gaps.
/* exported totalsOf, compareTotals, bandwidth, extentOf, TimeScale */
"use strict";

/**
 * @typedef {object} Total The events of one kind, label and set of source lines.
 * @property {ProfileEvent} first
 * @property {ProfileEvent} longest
 * @property {Map<string, ProfileEvent>} sites an event for each of their `sources`
 * @property {number} calls
 * @property {number} time
 * @property {number} least
 * @property {number} bytes
 * @property {number} share of the time of all totals
 *
 * @typedef {{label: string, category: Category, before: Total | null, after: Total | null}} Change
 * @typedef {{from: number, to: number}} Interval
 */

/**
 * In GB/s, or NaN where nothing was moved.
 * @param {number} bytes @param {number} microseconds
 */
function bandwidth(bytes, microseconds) {
  return bytes > 0 && microseconds > 0 ? bytes / microseconds / 1000 : NaN;
}

/** @param {ProfileEvent[]} events @returns {Interval} */
function extentOf(events) {
  if (events.length === 0) return { from: 0, to: 0 };
  const extent = { from: Infinity, to: -Infinity };
  for (const event of events) {
    extent.from = Math.min(extent.from, event.queued);
    extent.to = Math.max(extent.to, event.end);
  }
  return extent;
}

/** @param {ProfileEvent[]} events @param {(event: ProfileEvent) => string} keyOf */
function groupTotals(events, keyOf) {
  /** @type {Map<string, Total>} */
  const totals = new Map();
  let sum = 0;
  for (const event of events) {
    if (event.category === "mark") continue;
    const key = keyOf(event);
    const time = event.end - event.start;
    let total = totals.get(key);
    if (!total) {
      total = { first: event, longest: event, sites: new Map(), calls: 0, time: 0, least: time, bytes: 0, share: 0 };
      totals.set(key, total);
    }
    total.sites.set(event.sources, event);
    total.calls++;
    total.time += time;
    total.bytes += event.bytes;
    total.least = Math.min(total.least, time);
    if (time > total.longest.end - total.longest.start) total.longest = event;
    sum += time;
  }
  for (const total of totals.values()) total.share = total.time / sum;
  return totals;
}

/**
 * One function can give several kernels, which their source lines tell apart.
 * @param {ProfileEvent[]} events
 */
function totalsOf(events) {
  return [...groupTotals(events, (e) => `${e.kind}\0${e.label}\0${e.sources}\0${e.lines}`).values()];
}

/**
 * Pairs by label alone, since an edit between the two captures moves source lines.
 * @param {ProfileEvent[]} baseline @param {ProfileEvent[]} current @returns {Change[]}
 */
function compareTotals(baseline, current) {
  const [before, after] = [baseline, current].map((events) => groupTotals(events, (e) => `${e.kind}\0${e.label}`));
  return [...new Map([...before, ...after])].map(([key, { first }]) => ({
    label: first.label,
    category: first.category,
    before: before.get(key) || null,
    after: after.get(key) || null,
  }));
}

/**
 * The intervals in which nothing is queued or running.
 * @param {ProfileEvent[]} events
 */
function idleGaps(events) {
  const starts = Float64Array.from(events.map((event) => event.queued)).sort();
  const ends = Float64Array.from(events.map((event) => event.end)).sort();
  /** @type {Interval[]} */
  const gaps = [];
  for (let i = 1; i < events.length; i++) {
    if (starts[i] > ends[i - 1]) gaps.push({ from: ends[i - 1], to: starts[i] });
  }
  return gaps;
}

/**
 * The index of the last of the ascending `values` that is at most `value`, or -1.
 * @param {number[]} values @param {number} value
 */
function lastAtMost(values, value) {
  let low = 0;
  let high = values.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (values[middle] <= value) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

/** Maps times to places on the axis. A place is a time less what was cut from the idle gaps before it. */
class TimeScale {
  /** @param {ProfileEvent[]} events @param {boolean} compress */
  constructor(events, compress) {
    const gaps = compress ? idleGaps(events) : [];
    const extent = extentOf(events);
    const busy = gaps.reduce((time, gap) => time - (gap.to - gap.from), extent.to - extent.from);
    // Together the gaps get at most a fifth of the axis.
    this.gapWidth = Math.max(busy / Math.max(50, 4 * gaps.length), 0.001);
    this.gaps = gaps.filter((gap) => gap.to - gap.from > this.gapWidth);
    this.gapTimes = this.gaps.map((gap) => gap.from);
    let cut = 0;
    this.gapPlaces = this.gaps.map((gap) => {
      const place = gap.from - cut;
      cut += gap.to - gap.from - this.gapWidth;
      return place;
    });
  }

  /** @param {number} time */
  placeOf(time) {
    const i = lastAtMost(this.gapTimes, time);
    if (i < 0) return time;
    const { from, to } = this.gaps[i];
    return this.gapPlaces[i] + (time < to ? this.gapWidth * (time - from) / (to - from) : this.gapWidth + time - to);
  }

  /** @param {number} place */
  timeAt(place) {
    const i = lastAtMost(this.gapPlaces, place);
    if (i < 0) return place;
    const { from, to } = this.gaps[i];
    const past = place - this.gapPlaces[i];
    return past < this.gapWidth ? from + (to - from) * past / this.gapWidth : to + past - this.gapWidth;
  }

  /**
   * The first time from `time` on that is in no shortened gap.
   * @param {number} time
   */
  skipGap(time) {
    const i = lastAtMost(this.gapTimes, time);
    return i < 0 ? time : Math.max(time, this.gaps[i].to);
  }
}
