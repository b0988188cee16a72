// What the tables' columns, the summary and the details of a selection say.
/* global PHASES, bandwidth, extentOf, element, swatch, counted, formatBytes, formatCount, formatInstant, formatRate,
   formatShare, formatTime */
/* exported EVENT_COLUMNS, CHANGE_COLUMNS, totalColumns, summaryTiles, eventDetails, totalDetails, verdictOf */
"use strict";

/**
 * The places of `file:line;file:line`; a `;` inside a file's name does not split it.
 * @param {string} sources
 */
function splitSources(sources) {
  return [...sources.matchAll(/([^]*?):(\d+)(?:;|$)/g)].map(([, file, line]) => ({ file, line }));
}

/**
 * `a.hone:3, 4` for `dir/a.hone:3;dir/a.hone:4`.
 * @param {string} sources
 */
function shortSources(sources) {
  const places = splitSources(sources);
  return places.map(({ file, line }, i) => {
    return i > 0 && places[i - 1].file === file ? line : `${file.slice(file.lastIndexOf("/") + 1)}:${line}`;
  }).join(", ");
}

/** @param {ProfileEvent} event */
function durationOf(event) {
  return event.end - event.start;
}

/**
 * Only what stays in the device's memory is bound by its peak. A copy both reads and writes its bytes.
 * @param {ProfileEvent} event @param {number} rate @param {number} peak
 */
function shareOfPeak(event, rate, peak) {
  if (event.kind === "device" && event.label.startsWith("copy/")) return 2 * rate / peak;
  return event.category === "kernel" ? rate / peak : NaN;
}

/** @param {Change} change */
function changeInTime({ before, after }) {
  return (after ? after.time : 0) - (before ? before.time : 0);
}

/** @param {number} value @param {(value: number) => string} format */
function signed(value, format) {
  return (value > 0 ? "+" : value < 0 ? "−" : "") + format(Math.abs(value));
}

/** @param {Change} change */
function toneOf(change) {
  return changeInTime(change) > 0 ? "worse" : changeInTime(change) < 0 ? "better" : "";
}

/** @type {Column<ProfileEvent>[]} */
const EVENT_COLUMNS = [
  { title: "#", width: 60, value: (e) => e.index },
  { title: "Label", width: 0, words: (e) => e.label, phase: (e) => e.category },
  { title: "Kind", width: 60, words: (e) => e.kind },
  { title: "Start", width: 108, value: (e) => e.start, format: (time) => formatInstant(time, 1, 1000) },
  { title: "Queue", width: 72, value: (e) => (e.kind === "host" ? NaN : e.submit - e.queued), format: formatTime },
  { title: "Wait", width: 72, value: (e) => (e.kind === "host" ? NaN : e.start - e.submit), format: formatTime },
  { title: "Duration", width: 84, value: durationOf, format: formatTime },
  { title: "Work items", width: 100, value: (e) => e.workItems || NaN, format: formatCount },
  { title: "Bytes", width: 76, value: (e) => e.bytes || NaN, format: formatBytes },
  { title: "Bandwidth", width: 96, value: (e) => bandwidth(e.bytes, durationOf(e)), format: formatRate },
];

/** @param {() => number} peak @returns {Column<Total>[]} */
function totalColumns(peak) {
  /** @param {Total} total */
  const rate = (total) => bandwidth(total.bytes, total.time);
  return [
    { title: "Label", width: 0, words: (t) => t.first.label, phase: (t) => t.first.category },
    { title: "Source", width: 0, words: (t) => shortSources(t.first.sources) },
    { title: "Calls", width: 70, value: (t) => t.calls, format: formatCount },
    { title: "Total", width: 80, value: (t) => t.time, format: formatTime },
    { title: "Share", width: 68, value: (t) => t.share, format: formatShare },
    { title: "Mean", width: 80, value: (t) => t.time / t.calls, format: formatTime },
    { title: "Bandwidth", width: 96, value: rate, format: formatRate },
    { title: "Of peak", width: 78, value: (t) => shareOfPeak(t.first, rate(t), peak()), format: formatShare },
  ];
}

/** @type {Column<Change>[]} */
const CHANGE_COLUMNS = [
  { title: "Label", width: 0, words: (c) => c.label, phase: (c) => c.category },
  { title: "Calls before", width: 104, value: (c) => (c.before ? c.before.calls : 0), format: formatCount },
  { title: "Calls now", width: 90, value: (c) => (c.after ? c.after.calls : 0), format: formatCount },
  { title: "Before", width: 84, value: (c) => (c.before ? c.before.time : NaN), format: formatTime },
  { title: "Now", width: 84, value: (c) => (c.after ? c.after.time : NaN), format: formatTime },
  { title: "Change", width: 92, value: changeInTime, format: (time) => signed(time, formatTime), tone: toneOf },
  {
    title: "Relative",
    width: 84,
    value: (c) => (c.before ? changeInTime(c) / c.before.time : Infinity),
    format: (ratio) => (ratio === Infinity ? "new" : ratio === -1 ? "gone" : signed(ratio, formatShare)),
    tone: toneOf,
  },
];

/** @param {ProfileEvent[]} events @param {(event: ProfileEvent) => boolean} wanted */
function tally(events, wanted) {
  const sum = { count: 0, time: 0, bytes: 0 };
  for (const event of events) {
    if (!wanted(event)) continue;
    sum.count++;
    sum.time += durationOf(event);
    sum.bytes += event.bytes;
  }
  return sum;
}

/** @param {string} name @param {ProfileEvent[]} baseline @param {ProfileEvent[]} current */
function verdictOf(name, baseline, current) {
  const [before, after] = [baseline, current].map((events) => tally(events, (e) => e.category === "kernel").time);
  const change = before > 0 ? ` (${signed(after / before - 1, formatShare)})` : "";
  return `Kernels took ${formatTime(before)} in ${name} and take ${formatTime(after)} now${change}.`;
}

/** @param {Capture} capture */
function summaryTiles({ events, peak, dropped }) {
  /** @param {(Node | string)[]} title @param {string} value @param {...string} notes */
  const tile = (title, value, ...notes) => element("div", "", element("dt", "", ...title),
    element("dd", "", value, element("small", "", notes.filter(Boolean).join(" · "))));
  const extent = extentOf(events);
  const [kernels, compiles] = ["kernel", "compile"].map((name) => tally(events, (e) => e.category === name));
  const [transfers, conversions] = ["device", "host"]
    .map((kind) => tally(events, (e) => e.category === "transfer" && e.kind === kind));
  const forced = tally(events, (event) => event.forced);
  const compiled = new Set(events.filter((event) => event.category === "compile").map((event) => event.label));
  const ofPeak = formatShare(bandwidth(kernels.bytes, kernels.time) / peak);
  return [
    tile(["Elapsed"], formatTime(extent.to - extent.from), counted(events.length, "event", "events"),
      dropped > 0 ? `${formatCount(dropped)} more were lost` : ""),
    tile([swatch("kernel"), "Kernels"], formatTime(kernels.time), counted(kernels.count, "launch", "launches"),
      ofPeak && `${ofPeak} of peak`),
    tile([swatch("transfer"), "Transfers"], formatTime(transfers.time), formatBytes(transfers.bytes) || "none",
      conversions.count > 0 ? `${formatTime(conversions.time)} more on the host` : ""),
    tile([swatch("compile"), "Compilation"], formatTime(compiles.time),
      counted(compiled.size, "function", "functions")),
    tile(["Forced copies"], formatCount(forced.count),
      ...(forced.count > 0 ? [formatTime(forced.time), formatBytes(forced.bytes)] : ["none recorded"])),
  ];
}

/**
 * Leaves out the facts that have no value.
 * @param {string[][]} facts
 */
function factList(facts) {
  return element("dl", "", ...facts.filter(([, value]) => value)
    .flatMap(([name, value]) => [element("dt", "", name), element("dd", "", value)]));
}

/**
 * The lines under their files' names. Those of a forced copy are the writer's and the other holder's.
 * @param {ProfileEvent} event
 */
function sourceListing({ sources, lines, forced }) {
  /** @type {Map<string, HTMLElement>} */
  const listings = new Map();
  splitSources(sources).forEach(({ file, line }, i) => {
    const caption = forced ? `${i === 0 ? "Changed" : "Shared"} in ${file}` : file;
    const listing = listings.get(caption) || element("div", "source");
    listings.set(lines[i] ? caption : `${caption}:${line}`, lines[i] ? listing : element("div", ""));
    if (lines[i]) listing.append(element("div", "", element("span", "", line), lines[i]));
  });
  return [...listings].flatMap(([caption, listing]) => [element("h3", "", caption), listing]);
}

/** @param {ProfileEvent} event @param {number} bytes @param {number} time @param {Capture} capture */
function trafficFacts(event, bytes, time, capture) {
  const rate = bandwidth(bytes, time);
  return [
    ["Bytes", formatBytes(bytes)],
    ["Bandwidth", formatRate(rate)],
    ["Of peak", formatShare(shareOfPeak(event, rate, capture.peak))],
  ];
}

/** @param {ProfileEvent} event @param {Capture} capture */
function eventDetails(event, capture) {
  const { queued, submit, start, end } = event;
  const phases = element("div", "phases");
  const times = { queue: submit - queued, wait: start - submit, [event.category]: end - start };
  for (const [phase, time] of Object.entries(times)) {
    if (time <= 0 || phase === "mark") continue;
    const part = phases.appendChild(element("span", ""));
    part.style.cssText = `background: var(--${phase}); flex: ${1000 * time / (end - queued)}`;
  }
  const waits = [[PHASES.queue, formatTime(submit - queued)], [PHASES.wait, formatTime(start - submit)]];
  return [
    element("h2", "", swatch(event.category), event.label),
    ...(event.forced ? [element("p", "", "A forced copy: the array was changed while it was shared.")] : []),
    ...(event.cached ? [element("p", "", "The code came from the cache on disk.")] : []),
    phases,
    factList([
      ["Start", formatInstant(start, 1, 1000)],
      ["Duration", formatTime(end - start)],
      ...(event.kind === "device" ? waits : []),
      ["Work items", event.workItems > 0 ? formatCount(event.workItems) : ""],
      ...trafficFacts(event, event.bytes, end - start, capture),
    ]),
    ...sourceListing(event),
  ];
}

/** @param {Total} total @param {Capture} capture */
function totalDetails({ first, longest, sites, calls, time, least, bytes }, capture) {
  return [
    element("h2", "", swatch(first.category), first.label),
    factList([
      ["Calls", formatCount(calls)],
      ["Total", formatTime(time)],
      ["Shortest", formatTime(least)],
      ["Longest", formatTime(durationOf(longest))],
      ["Mean", formatTime(time / calls)],
      ...trafficFacts(first, bytes, time, capture),
    ]),
    ...[...sites.values()].slice(0, 50).flatMap(sourceListing),
  ];
}
