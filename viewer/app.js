// Joins the parts of the page: loading captures, the filters, the tabs and the selection.
/* global CaptureError, parseCapture, compareTotals, totalsOf, Table, Timeline, PHASES, byId, element, swatch, counted,
   formatCount, formatInstant, formatRate, formatTime, EVENT_COLUMNS, CHANGE_COLUMNS, totalColumns, summaryTiles,
   eventDetails, totalDetails, verdictOf */
/* exported viewer */
"use strict";

/** @typedef {"capture" | "baseline"} Slot */

const TABS = ["events", "totals", "comparison"];

/** @param {string} id */
function part(id) {
  return byId(id, HTMLElement);
}

/** @param {string} id */
function input(id) {
  return byId(id, HTMLInputElement);
}

/** @param {ProfileEvent | null} event @param {MouseEvent} pointer */
function showTooltip(event, { clientX, clientY }) {
  const tooltip = part("tooltip");
  tooltip.hidden = !event;
  if (!event) return;
  const { label, category, start, end } = event;
  const fact = category === "mark" ? `at ${formatInstant(start, 1, 1000)}` : formatTime(end - start);
  tooltip.replaceChildren(element("b", "", label.slice(0, 200)), `\n${fact}`);
  tooltip.style.left = "0";
  tooltip.style.left = `${Math.max(0, Math.min(clientX + 12, innerWidth - tooltip.offsetWidth - 8))}px`;
  tooltip.style.top = `${clientY + 16}px`;
}

/** @param {Interval} shown @param {boolean} zoomed */
function showRange({ from, to }, zoomed) {
  const [start, end] = [from, to].map((time) => formatInstant(time, (to - from) / 100, to));
  part("range").textContent = `${start} to ${end} (${formatTime(to - from)})`;
  byId("reset-zoom", HTMLButtonElement).disabled = !zoomed;
}

/** @param {string} message empty for none */
function showError(message) {
  part("error").textContent = message;
  part("error").hidden = message === "";
}

class Viewer {
  constructor() {
    /** @type {Capture} */
    this.capture = { name: "", events: [], device: "", peak: NaN, dropped: 0 };
    /** @type {Capture | null} */
    this.baseline = null;
    /** @type {ProfileEvent[]} what the filters leave */
    this.shown = [];
    /** @type {ProfileEvent | null} */
    this.selected = null;
    /** @type {Slot} */
    this.pasteSlot = "capture";
    this.tab = TABS[0];
    this.timeline = new Timeline(part("timeline"), {
      select: (event) => {
        if (event && this.tab !== "events") this.showTab("events");
        this.select(event);
      },
      hover: showTooltip,
      zoom: showRange,
    });
    /** @type {Table<ProfileEvent>} */
    this.events = new Table(part("events"), EVENT_COLUMNS, { column: 0, descending: false }, {
      select: (event) => this.select(event),
      open: (event) => this.timeline.zoomTo(event),
    });
    /** @type {Table<Total>} */
    this.totals = new Table(part("totals"), totalColumns(() => this.capture.peak), { column: 3, descending: true }, {
      select: (total) => this.selectTotal(total),
      open: (total) => this.timeline.zoomTo(total.longest),
    });
    /** @type {Table<Change>} */
    this.changes = new Table(part("changes"), CHANGE_COLUMNS, { column: 5, descending: true }, {
      select: (change) => this.selectChange(change),
      open: ({ after }) => after && this.timeline.zoomTo(after.longest),
    });
    part("legend").append(...Object.entries(PHASES).map(([phase, name]) => element("li", "", swatch(phase), name)));
    this.listenToControls();
    this.listenToSources();
    this.showTab(this.tab);
  }

  listenToControls() {
    part("kinds").addEventListener("change", () => this.refresh());
    part("label-filter").addEventListener("input", () => this.refresh());
    part("compress").addEventListener("change", () => this.fillTimeline());
    part("reset-zoom").addEventListener("click", () => this.timeline.resetZoom());
    part("swap").addEventListener("click", () => {
      const { capture, baseline } = this;
      this.baseline = capture;
      this.show(baseline || capture);
    });
    for (const tab of TABS) part(`${tab}-tab`).addEventListener("click", () => this.showTab(tab));
  }

  listenToSources() {
    this.listenToButtons("capture", "open", "file", "paste");
    this.listenToButtons("baseline", "open-baseline", "baseline-file", "paste-baseline");
    part("load-pasted").addEventListener("click", () => {
      this.load(this.pasteSlot, "pasted text", byId("pasted", HTMLTextAreaElement).value);
    });
    document.addEventListener("paste", (paste) => {
      if (paste.target instanceof HTMLInputElement && paste.target.type === "search") return;
      if (!byId("paste-dialog", HTMLDialogElement).open) this.receive(paste, paste.clipboardData, "pasted text");
    });
    document.addEventListener("dragover", (drag) => {
      drag.preventDefault();
      document.body.classList.add("dropping");
    });
    document.addEventListener("dragleave", () => document.body.classList.remove("dropping"));
    document.addEventListener("drop", (drop) => {
      document.body.classList.remove("dropping");
      this.receive(drop, drop.dataTransfer, "dropped text");
    });
  }

  /** @param {Slot} slot @param {string} open @param {string} file @param {string} paste the controls' ids */
  listenToButtons(slot, open, file, paste) {
    part(open).addEventListener("click", () => input(file).click());
    part(file).addEventListener("change", async () => {
      for (const chosen of Array.from(input(file).files || [])) await this.loadFile(slot, chosen);
      input(file).value = ""; // so that choosing the same file again reloads it
    });
    part(paste).addEventListener("click", () => {
      this.pasteSlot = slot;
      byId("pasted", HTMLTextAreaElement).value = "";
      byId("paste-dialog", HTMLDialogElement).showModal();
    });
  }

  /**
   * Takes what was pasted or dropped.
   * @param {Event} action @param {DataTransfer | null} data @param {string} name
   */
  receive(action, data, name) {
    action.preventDefault();
    const slot = action.target instanceof Node && part("comparison").contains(action.target) ? "baseline" : "capture";
    if (data && data.files.length > 0) this.loadFile(slot, data.files[0]);
    else if (data) this.load(slot, name, data.getData("text/plain"));
  }

  /** @param {Slot} slot @param {File} file */
  loadFile(slot, file) {
    return file.text().then(
      (text) => this.load(slot, file.name, text),
      (error) => showError(`${file.name} cannot be read: ${error.message}`));
  }

  /**
   * A broken capture leaves the page as it was.
   * @param {Slot} slot @param {string} name @param {string} text
   */
  load(slot, name, text) {
    let capture;
    try {
      capture = parseCapture(name, text);
    } catch (error) {
      if (!(error instanceof CaptureError)) throw error;
      showError(`${name}, line ${error.line}: ${error.message}`);
      return;
    }
    showError("");
    if (slot === "capture") {
      this.show(capture);
    } else {
      this.baseline = capture;
      this.showTab("comparison");
    }
  }

  /** @param {Capture} capture */
  show(capture) {
    this.capture = capture;
    document.title = `${capture.name} · Hone profile`;
    part("welcome").hidden = true;
    part("main").hidden = false;
    part("capture-name").textContent = capture.name;
    const peak = capture.peak ? ` · peak ${formatRate(capture.peak)}` : "";
    part("capture-device").textContent = capture.device + peak;
    part("summary").replaceChildren(...summaryTiles(capture));
    this.timeline.resetZoom();
    this.refresh();
  }

  /** @param {ProfileEvent[]} events */
  filtered(events) {
    const kind = /** @type {HTMLInputElement} */ (part("kinds").querySelector(":checked")).value;
    const words = input("label-filter").value.toLowerCase();
    return events.filter((event) => {
      return (kind === "all" || event.kind === kind) && (words === "" || event.label.toLowerCase().includes(words));
    });
  }

  refresh() {
    this.shown = this.filtered(this.capture.events);
    const all = counted(this.capture.events.length, "event", "events");
    const isWhole = this.shown.length === this.capture.events.length;
    part("count").textContent = isWhole ? all : `${formatCount(this.shown.length)} of ${all}`;
    this.events.setRows(this.shown);
    this.fillTimeline();
    this.showTab(this.tab);
    this.select(this.selected && this.shown.includes(this.selected) ? this.selected : null);
  }

  fillTimeline() {
    this.timeline.setEvents(this.shown, this.capture.events, input("compress").checked);
  }

  /**
   * Totals and changes are computed only when they are in view.
   * @param {string} name
   */
  showTab(name) {
    this.tab = name;
    for (const tab of TABS) {
      part(tab).hidden = tab !== name;
      part(`${tab}-tab`).setAttribute("aria-selected", String(tab === name));
    }
    if (name === "events") this.events.select(this.selected);
    if (name === "totals") this.totals.setRows(totalsOf(this.shown));
    if (name === "comparison" && this.baseline) {
      const before = this.filtered(this.baseline.events);
      this.changes.setRows(compareTotals(before, this.shown));
      part("verdict").textContent = verdictOf(this.baseline.name, before, this.shown);
      byId("swap", HTMLButtonElement).disabled = false;
    }
  }

  /** @param {ProfileEvent | null} event */
  select(event) {
    this.selected = event;
    this.events.select(event);
    this.timeline.select(event);
    const hint = element("p", "", "Select an event in the timeline or the table to see its times and source lines. " +
      "Double-click a row to zoom to it.");
    part("details").replaceChildren(...(event ? eventDetails(event, this.capture) : [hint]));
  }

  /** @param {Total} total */
  selectTotal(total) {
    this.select(total.longest);
    this.totals.select(total);
    part("details").replaceChildren(...totalDetails(total, this.capture));
  }

  /** @param {Change} change */
  selectChange(change) {
    this.select(change.after && change.after.longest);
    this.changes.select(change);
    const sides = [{ total: change.after, capture: this.capture }, { total: change.before, capture: this.baseline }];
    part("details").replaceChildren(...sides.flatMap(({ total, capture }) => {
      return total && capture ? [element("h3", "", `In ${capture.name}`), ...totalDetails(total, capture)] : [];
    }));
  }
}

function startViewer() {
  const started = new Viewer();
  /** @type {{name: string, text: string}[]} `hone view` puts the capture here, and then any baseline */
  const embedded = JSON.parse(part("captures").textContent || "[]");
  embedded.forEach(({ name, text }, i) => {
    if (part("error").hidden) started.load(i === 0 ? "capture" : "baseline", name, text);
  });
  return started;
}

const viewer = startViewer();
