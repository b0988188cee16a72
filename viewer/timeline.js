// The timeline: a lane for each kernel or transfer under a time axis, on a canvas, with zooming and picking.
/* global TimeScale, extentOf, formatInstant, formatTime */
/* exported Timeline */
"use strict";

/**
 * @typedef {object} Lane
 * @property {string} label
 * @property {string} note "host", or the numbers of the source lines that tell a function's kernels apart
 * @property {Category} category
 * @property {ProfileEvent[]} events in order of start
 * @property {Float64Array} places on the axis, four for each event: queued, submit, start, end
 *
 * @typedef {object} TimelineListener
 * @property {(event: ProfileEvent | null) => void} select
 * @property {(event: ProfileEvent | null, pointer: MouseEvent) => void} hover
 * @property {(shown: Interval, zoomed: boolean) => void} zoom
 */

const AXIS_HEIGHT = 26;
const LANE_HEIGHT = 26;
const BAR = { top: 3, height: 14 };
const STRIP = { top: 19, height: 4 }; // under the bars: the time before each event started
const MARGIN = 12;
const TICK_SPACING = 100;
const PICK_DISTANCE = 5;
const MIN_SPAN = 0.05; // microseconds

/**
 * Marks share the first lane, and compilations another. The host's lanes come before the device's.
 * @param {ProfileEvent[]} events @param {TimeScale} scale
 */
function makeLanes(events, scale) {
  /** @type {Map<string, ProfileEvent[]>[]} */
  const sections = [new Map(), new Map(), new Map()];
  for (const event of events) {
    const isMark = event.category === "mark";
    const section = sections[isMark ? 0 : event.kind === "host" ? 1 : 2];
    const key = isMark || event.category === "compile" ? event.category : `${event.label}\0${event.sources}`;
    const members = section.get(key);
    if (members) members.push(event);
    else section.set(key, [event]);
  }
  const all = new Float64Array(4 * events.length);
  let used = 0;
  return sections.flatMap((section) => [...section.values()]).map((members) => {
    const first = used;
    for (const event of members.sort((a, b) => a.start - b.start)) {
      all[used++] = scale.placeOf(event.queued);
      all[used++] = scale.placeOf(event.submit);
      all[used++] = scale.placeOf(event.start);
      all[used++] = scale.placeOf(event.end);
    }
    const { label, category, kind, sources } = members[0];
    return {
      label: category === "mark" ? "marks" : category === "compile" ? "compiling" : label,
      note: kind === "host" ? "host" : (sources.match(/:\d+(?=;|$)/g) || []).join(",").replace(/,:/g, ","),
      category,
      events: members,
      places: all.subarray(first, used),
    };
  });
}

/**
 * The least of 1, 2 or 5 times a power of ten that is at least `least`.
 * @param {number} least
 */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) || 10);
}

class Timeline {
  /** @param {HTMLElement} scroller @param {TimelineListener} listener */
  constructor(scroller, listener) {
    this.scroller = scroller;
    this.listener = listener;
    this.spacer = /** @type {HTMLElement} */ (scroller.firstElementChild);
    this.canvas = /** @type {HTMLCanvasElement} */ (this.spacer.firstElementChild);
    this.pen = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    this.style = getComputedStyle(scroller);
    this.scale = new TimeScale([], false);
    /** @type {Lane[]} */
    this.lanes = [];
    this.whole = { from: 0, to: 1 }; // places, as is `view`
    this.view = this.whole;
    /** @type {ProfileEvent | null} */
    this.selected = null;
    /** @type {Interval | null} in pixels */
    this.drag = null;
    this.drawPending = false;
    this.left = 0;
    this.right = 1;

    this.canvas.addEventListener("pointerdown", (pointer) => this.onPress(pointer));
    this.canvas.addEventListener("pointermove", (pointer) => this.onMove(pointer));
    this.canvas.addEventListener("pointerup", (pointer) => this.onRelease(pointer));
    this.canvas.addEventListener("pointercancel", () => this.cancelDrag());
    this.canvas.addEventListener("pointerleave", (pointer) => listener.hover(null, pointer));
    this.canvas.addEventListener("dblclick", () => this.resetZoom());
    this.canvas.addEventListener("wheel", (wheel) => this.onWheel(wheel), { passive: false });
    scroller.addEventListener("scroll", () => this.invalidate());
    new ResizeObserver(() => this.invalidate()).observe(scroller);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.invalidate());
  }

  /**
   * Shows `events` on the axis of `all`, so that a filter does not move what it leaves. Keeps the zoom.
   * @param {ProfileEvent[]} events @param {ProfileEvent[]} all @param {boolean} compress
   */
  setEvents(events, all, compress) {
    const shown = this.view === this.whole ? null : this.shownTimes();
    // With gaps compressed, the point of a filter is to give the whole width to what it leaves.
    const basis = compress && events.length > 0 ? events : all;
    const extent = extentOf(basis);
    this.scale = new TimeScale(basis, compress);
    this.lanes = makeLanes(events, this.scale);
    const from = this.scale.placeOf(extent.from);
    this.whole = { from, to: Math.max(this.scale.placeOf(extent.to), from + MIN_SPAN, from + Math.abs(from) * 1e-12) };
    this.spacer.style.height = `${AXIS_HEIGHT + this.lanes.length * LANE_HEIGHT}px`;
    if (shown) this.setView(this.scale.placeOf(shown.from), this.scale.placeOf(shown.to));
    else this.resetZoom();
  }

  shownTimes() {
    return { from: this.scale.timeAt(this.view.from), to: this.scale.timeAt(this.view.to) };
  }

  /** @param {number} from @param {number} to */
  setView(from, to) {
    const span = Math.max(to - from, MIN_SPAN, Math.abs(to) * 1e-12);
    const start = Math.max(this.whole.from, Math.min(from, this.whole.to - span));
    this.view = span >= this.whole.to - this.whole.from ? this.whole : { from: start, to: start + span };
    this.listener.zoom(this.shownTimes(), this.view !== this.whole);
    this.invalidate();
  }

  resetZoom() {
    this.setView(this.whole.from, this.whole.to);
  }

  /** @param {ProfileEvent} event */
  zoomTo(event) {
    const [from, to] = [event.queued, event.end].map((time) => this.scale.placeOf(time));
    const room = Math.max((to - from) / 2, 1);
    this.setView(from - room, to + room);
  }

  /**
   * Highlights an event and brings it into view.
   * @param {ProfileEvent | null} event
   */
  select(event) {
    this.selected = event;
    this.invalidate();
    const lane = event ? this.lanes.findIndex(({ events }) => events.includes(event)) : -1;
    if (!event || lane < 0) return;
    const lowest = AXIS_HEIGHT + (lane + 1) * LANE_HEIGHT - this.scroller.clientHeight;
    this.scroller.scrollTop = Math.min(lane * LANE_HEIGHT, Math.max(lowest, this.scroller.scrollTop));
    const [queued, start, end] = [event.queued, event.start, event.end].map((time) => this.scale.placeOf(time));
    const half = (this.view.to - this.view.from) / 2;
    if (end < this.view.from || queued > this.view.to) this.setView(start - half, start + half);
  }

  get pixelsPerPlace() {
    return (this.right - this.left) / (this.view.to - this.view.from);
  }

  /** @param {number} place */
  xOf(place) {
    return this.left + (place - this.view.from) * this.pixelsPerPlace;
  }

  /** @param {number} x */
  placeAt(x) {
    return this.view.from + (Math.max(this.left, Math.min(this.right, x)) - this.left) / this.pixelsPerPlace;
  }

  /** @param {number} lane */
  topOf(lane) {
    return AXIS_HEIGHT + lane * LANE_HEIGHT - this.scroller.scrollTop;
  }

  /**
   * The event whose bar is at or near the pointer, else one that was waiting then.
   * @param {MouseEvent} pointer
   */
  pick({ offsetX, offsetY }) {
    const lane = this.lanes[Math.floor((offsetY - this.topOf(0)) / LANE_HEIGHT)];
    if (!lane || offsetY < AXIS_HEIGHT || offsetX < this.left - PICK_DISTANCE) return null;
    const place = this.placeAt(offsetX);
    let nearest = -1;
    let waiting = -1;
    let least = PICK_DISTANCE / this.pixelsPerPlace;
    for (let i = 0; i < lane.places.length; i += 4) {
      const distance = Math.max(lane.places[i + 2] - place, place - lane.places[i + 3], 0);
      if (distance < least) [least, nearest] = [distance, i];
      if (waiting < 0 && lane.places[i] <= place && place <= lane.places[i + 2]) waiting = i;
    }
    return lane.events[(nearest >= 0 ? nearest : waiting) / 4] || null;
  }

  /** @param {PointerEvent} pointer */
  onPress(pointer) {
    if (pointer.button !== 0) return;
    this.drag = { from: pointer.offsetX, to: pointer.offsetX };
    this.canvas.setPointerCapture(pointer.pointerId);
  }

  /** @param {PointerEvent} pointer */
  onMove(pointer) {
    this.listener.hover(this.drag ? null : this.pick(pointer), pointer);
    if (!this.drag) return;
    this.drag.to = pointer.offsetX;
    this.invalidate();
  }

  /** @param {PointerEvent} pointer */
  onRelease(pointer) {
    if (!this.drag) return;
    const ends = [this.drag.from, pointer.offsetX];
    const [from, to] = [this.placeAt(Math.min(...ends)), this.placeAt(Math.max(...ends))];
    this.cancelDrag();
    if ((to - from) * this.pixelsPerPlace >= PICK_DISTANCE) this.setView(from, to);
    else this.listener.select(this.pick(pointer));
  }

  cancelDrag() {
    this.drag = null;
    this.invalidate();
  }

  /** @param {WheelEvent} wheel */
  onWheel(wheel) {
    const { from, to } = this.view;
    if (wheel.ctrlKey || wheel.metaKey) {
      const fixed = this.placeAt(wheel.offsetX);
      const factor = Math.exp(wheel.deltaY / 300);
      const start = fixed - (fixed - from) * factor;
      if ((to - from) * factor >= MIN_SPAN) this.setView(start, start + (to - from) * factor);
    } else if (wheel.shiftKey || Math.abs(wheel.deltaX) > Math.abs(wheel.deltaY)) {
      const shift = (wheel.deltaX || wheel.deltaY) / this.pixelsPerPlace;
      if (this.view !== this.whole) this.setView(from + shift, to + shift);
    } else {
      return;
    }
    wheel.preventDefault();
  }

  invalidate() {
    if (this.drawPending) return;
    this.drawPending = true;
    requestAnimationFrame(() => {
      this.drawPending = false;
      this.draw();
    });
  }

  /** @param {string} name a colour of the style sheet */
  use(name) {
    this.pen.fillStyle = this.pen.strokeStyle = this.style.getPropertyValue(`--${name}`);
  }

  /**
   * Runs `paint` with drawing held to a rectangle.
   * @param {[number, number, number, number]} box @param {() => void} paint
   */
  within(box, paint) {
    this.pen.save();
    this.pen.beginPath();
    this.pen.rect(...box);
    this.pen.clip();
    paint();
    this.pen.restore();
  }

  draw() {
    const { clientWidth: width, clientHeight: height, scrollTop } = this.scroller;
    const gutter = Math.min(220, Math.round(width / 4));
    this.left = gutter + MARGIN;
    this.right = Math.max(width - MARGIN, this.left + 1);
    this.canvas.width = Math.round(width * devicePixelRatio);
    this.canvas.height = Math.round(height * devicePixelRatio);
    this.canvas.style.width = `${width}px`;
    this.canvas.style.height = `${height}px`;
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.pen.font = `12px ${this.style.fontFamily}`;
    this.pen.textBaseline = "middle";

    const first = Math.floor(scrollTop / LANE_HEIGHT);
    const lanes = this.lanes.slice(first, first + Math.ceil(height / LANE_HEIGHT));
    this.within([0, AXIS_HEIGHT, width, height], () => {
      lanes.forEach((lane, i) => this.drawLaneName(lane, first + i, gutter, width));
    });
    this.within([gutter, 0, width, height], () => this.drawAxis(height));
    this.within([gutter, AXIS_HEIGHT, width, height], () => {
      this.drawGaps(height);
      lanes.forEach((lane, i) => this.drawSelected(lane, this.topOf(first + i), height));
      lanes.forEach((lane, i) => this.drawLane(lane, this.topOf(first + i)));
      this.use("muted");
      if (lanes.length === 0) this.pen.fillText("No events to show", this.left, AXIS_HEIGHT + LANE_HEIGHT);
    });
    this.use("line");
    this.pen.fillRect(0, AXIS_HEIGHT - 1, width, 1);
    this.pen.fillRect(gutter, 0, 1, height);
    this.drawDrag(height);
  }

  /** @param {string} text @param {number} x @param {number} y @param {number} width */
  drawFitted(text, x, y, width) {
    let fitted = text.slice(0, 200);
    for (let length = fitted.length; this.pen.measureText(fitted).width > width;) {
      length = Math.min(length - 1, Math.floor(length * width / this.pen.measureText(fitted).width));
      if (length < 3) return;
      fitted = text.slice(0, length) + "…";
    }
    this.pen.fillText(fitted, x, y);
  }

  /** @param {Lane} lane @param {number} index @param {number} gutter @param {number} width */
  drawLaneName(lane, index, gutter, width) {
    const top = this.topOf(index);
    this.use("stripe");
    if (index % 2 === 1) this.pen.fillRect(0, top, width, LANE_HEIGHT);
    this.use(lane.category === "mark" ? "muted" : "text");
    const noteWidth = Math.min(gutter / 3, this.pen.measureText(lane.note).width + 1);
    this.drawFitted(lane.label, 10, top + LANE_HEIGHT / 2, gutter - noteWidth - 22);
    this.use("muted");
    this.drawFitted(lane.note, gutter - noteWidth - 8, top + LANE_HEIGHT / 2, noteWidth);
  }

  /** @param {number} height */
  drawAxis(height) {
    const step = roundStep(TICK_SPACING / this.pixelsPerPlace);
    const shown = this.shownTimes();
    const latest = Math.max(Math.abs(shown.from), Math.abs(shown.to));
    // `x` is the first pixel at which the next label fits.
    for (let x = this.left; x < this.right;) {
      const earliest = this.scale.skipGap(this.scale.timeAt(this.placeAt(x)));
      const round = Math.ceil(earliest / step - 1e-6) * step;
      // Between compressed gaps there may be no round time; a gap's end then serves, with more digits.
      const isRound = this.scale.skipGap(round) === round;
      const time = isRound ? round : earliest;
      const tick = Math.round(this.xOf(this.scale.placeOf(time)));
      const label = formatInstant(time, isRound ? step : step / 10, latest);
      const end = tick + 5 + this.pen.measureText(label).width;
      this.use("line");
      this.pen.fillRect(tick, 6, 1, height);
      this.use("muted");
      if (end < this.right + MARGIN) this.pen.fillText(label, tick + 5, AXIS_HEIGHT / 2);
      x = Math.max(end + 16, x + 16);
    }
  }

  /** @param {number} height */
  drawGaps(height) {
    const width = this.scale.gapWidth * this.pixelsPerPlace;
    if (width < 2) return;
    this.scale.gaps.forEach((gap, i) => {
      const x = this.xOf(this.scale.gapPlaces[i]);
      if (x + width < this.left - MARGIN || x > this.right + MARGIN) return;
      this.use("wait");
      this.pen.globalAlpha = 0.2;
      this.pen.fillRect(x, 0, width, height);
      this.pen.globalAlpha = 1;
      if (width < 13) return;
      this.pen.save();
      this.pen.translate(x + width / 2, height - 6);
      this.pen.rotate(-Math.PI / 2);
      this.use("muted");
      this.pen.fillText(`${formatTime(gap.to - gap.from)} idle`, 0, 0);
      this.pen.restore();
    });
  }

  /** @param {Lane} lane @param {number} top */
  drawLane(lane, top) {
    if (lane.category === "mark") {
      this.drawMarks(lane, top);
      return;
    }
    this.drawPhase(lane.places, 1, "wait", top + STRIP.top, STRIP.height);
    this.drawPhase(lane.places, 0, "queue", top + STRIP.top, STRIP.height);
    this.drawPhase(lane.places, 2, lane.category, top + BAR.top, BAR.height);
    if (lane.category === "compile") this.drawNames(lane, top);
  }

  /** @param {Lane} lane @param {number} top */
  drawNames({ events, places }, top) {
    const middle = top + BAR.top + BAR.height / 2 + 1; // most fonts reach further up than down
    this.pen.fillStyle = "white";
    for (let i = 0; i < events.length; i++) {
      const x = Math.max(this.left - MARGIN, this.xOf(places[4 * i + 2])) + 4;
      const room = Math.min(this.right, this.xOf(places[4 * i + 3])) - x - 3;
      if (room > 24) this.drawFitted(events[i].label.replace(/^compile\//, ""), x, middle, room);
    }
  }

  /**
   * Draws the span from each event's place number `phase` to its next. Spans that touch are joined unless they are
   * wide, so that the number of rectangles depends on the width of the canvas and not on the number of events.
   * @param {Float64Array} places @param {number} phase @param {string} colour
   * @param {number} top @param {number} height
   */
  drawPhase(places, phase, colour, top, height) {
    const scale = this.pixelsPerPlace;
    const origin = this.view.from - this.left / scale;
    const limit = this.right + MARGIN;
    const isBar = phase === 2;
    let runStart = 0;
    let runEnd = 0;
    this.use(colour);
    for (let i = phase; i < places.length; i += 4) {
      const from = (places[i] - origin) * scale;
      const to = (places[i + 1] - origin) * scale;
      if (to < 0 || from > limit || (to === from && !isBar)) continue;
      const start = Math.round(Math.max(from, 0));
      const parted = isBar && to - from > 4 ? 1 : 0;
      const end = Math.max(Math.round(Math.min(to, limit)) - parted, start + (isBar ? 2 : 1));
      if (start < runStart || start > runEnd) {
        this.pen.fillRect(runStart, top, runEnd - runStart, height);
        runStart = runEnd = start;
      }
      runEnd = Math.max(runEnd, end);
    }
    this.pen.fillRect(runStart, top, runEnd - runStart, height);
  }

  /**
   * Each mark is a flag with as much of its name as fits before the next.
   * @param {Lane} lane @param {number} top
   */
  drawMarks({ events, places }, top) {
    const limit = this.right + MARGIN;
    let drawn = -Infinity;
    this.use("text");
    for (let i = 0; i < events.length; i++) {
      const x = Math.round(this.xOf(places[4 * i + 2]));
      if (x < this.left - MARGIN || x > limit) continue;
      if (x > drawn + 1) {
        this.pen.fillRect(x, top + 4, 1, LANE_HEIGHT - 8);
        this.pen.fillRect(x, top + 4, 5, 5);
        drawn = x;
      }
      const room = Math.min(limit, i + 1 < events.length ? this.xOf(places[4 * i + 6]) : limit) - x - 14;
      if (room > 30) this.drawFitted(events[i].label.replace(/^mark\//, ""), x + 9, top + LANE_HEIGHT / 2, room);
    }
  }

  /** @param {Lane} lane @param {number} top @param {number} height */
  drawSelected(lane, top, height) {
    const index = this.selected ? lane.events.indexOf(this.selected) : -1;
    if (index < 0) return;
    const [queued, , start, end] = lane.places.slice(4 * index, 4 * index + 4)
      .map((place) => Math.round(Math.max(0, Math.min(this.right + 2 * MARGIN, this.xOf(place)))));
    const width = Math.max(end - start, 2);
    this.use("kernel");
    this.pen.globalAlpha = 0.09;
    this.pen.fillRect(queued, 0, start + width - queued, height);
    this.pen.globalAlpha = 1;
    this.use("text");
    this.pen.lineWidth = 2;
    this.pen.strokeRect(start - 1, top + BAR.top - 1, width + 2, BAR.height + 2);
  }

  /** @param {number} height */
  drawDrag(height) {
    if (!this.drag || Math.abs(this.drag.to - this.drag.from) < PICK_DISTANCE) return;
    const [from, to] = [this.drag.from, this.drag.to].sort((a, b) => a - b).map((x) => this.placeAt(x));
    const x = this.xOf(from);
    this.use("kernel");
    this.pen.globalAlpha = 0.18;
    this.pen.fillRect(x, 0, this.xOf(to) - x, height);
    this.pen.globalAlpha = 1;
    const label = formatTime(this.scale.timeAt(to) - this.scale.timeAt(from));
    this.pen.fillRect(x, 0, Math.max(this.xOf(to) - x, this.pen.measureText(label).width + 12), AXIS_HEIGHT);
    this.pen.fillStyle = "white";
    this.pen.fillText(label, x + 6, AXIS_HEIGHT / 2);
  }
}
