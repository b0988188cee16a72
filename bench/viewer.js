// What viewer.py runs inside the page: the script's and the layout's time for each action on a large capture.
/* global COLUMNS, viewer, part */
/* exported timeViewer */
"use strict";

/** @param {number} count */
function largeCapture(count) {
  const rows = Array.from({ length: count }, (_, i) => {
    const times = [0, 2, 5, 6 + i * 7 % 11].map((offset) => 20 * i + offset);
    return `${i},device,kernel/k${i % 8},1024,4096,${times},0,0,0,0,0,0`;
  });
  return [COLUMNS, ...rows].join("\n");
}

/** @param {number} count */
async function timeViewer(count) {
  const text = largeCapture(count);
  /** @type {[string, number, (turn: number) => void][]} */
  const actions = [
    ["load", 3, () => viewer.load("capture", "large", text)],
    ["zoom", 60, (turn) => viewer.timeline.setView(turn, 20 * count - turn)],
    ["scroll", 60, (turn) => viewer.events.select(viewer.shown[turn * 997 % count])],
    ["sort", 6, () => part("events").querySelectorAll("button")[6].click()],
    ["filter", 6, () => viewer.refresh()],
    ["compress", 6, () => part("compress").click()],
  ];
  const results = [];
  for (const [name, turns, act] of actions) {
    const times = [];
    for (let turn = 0; turn < turns; turn++) {
      await new Promise(requestAnimationFrame);
      const start = performance.now();
      act(turn);
      viewer.timeline.draw();
      document.body.getBoundingClientRect();
      times.push(performance.now() - start);
    }
    times.sort((a, b) => a - b);
    results.push([name, times[turns >> 1], times[turns - 1]]);
  }
  return results;
}
