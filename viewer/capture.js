// Reads the text of a capture into events. docs/profiling.md describes the format.
/* exported parseCapture, CaptureError */
"use strict";

/**
 * @typedef {"kernel" | "transfer" | "compile" | "mark"} Category
 *
 * @typedef {object} ProfileEvent Times are in microseconds, with queued <= submit <= start <= end.
 * @property {number} index
 * @property {string} kind
 * @property {string} label
 * @property {Category} category
 * @property {number} workItems
 * @property {number} bytes
 * @property {number} queued
 * @property {number} submit
 * @property {number} start
 * @property {number} end
 * @property {string} sources `file:line`, separated by `;`
 * @property {string[]} lines the text of each of `sources`, where the capture has it
 * @property {boolean} cached whether it is a compilation whose code came from the disk
 * @property {boolean} forced whether it is a copy that sharing forced
 *
 * @typedef {object} Capture
 * @property {string} name
 * @property {ProfileEvent[]} events
 * @property {string} device
 * @property {number} peak the device's measured bandwidth in GB/s, or NaN
 * @property {number} dropped events that could not be recorded
 */

const FORMAT_VERSION = 1;
const COLUMNS = ("idx,kind,label,work_items,bytes,queued_us,submit_us,start_us,end_us,queue_to_submit_us," +
  "submit_to_start_us,duration_us,host_start_us,host_end_us,host_duration_us").split(",");
/** @type {string[]} */
const NO_LINES = [];
const DECIMAL = /^-?\d+(\.\d+)?([eE][-+]?\d+)?$/;

class CaptureError extends Error {
  /** @param {number} line @param {string} message */
  constructor(line, message) {
    super(message);
    this.line = line;
  }
}

/** The records of RFC 4180 text, each with the line that it starts on. */
class CsvReader {
  /** @param {string} text @param {number} offset where the first record starts */
  constructor(text, offset) {
    this.text = text;
    this.offset = offset;
    this.nextLine = text.slice(0, offset).split("\n").length;
    this.line = this.nextLine;
  }

  /** @returns {string[] | null} the next record that is not blank */
  next() {
    while (this.offset < this.text.length) {
      this.line = this.nextLine++;
      const found = this.text.indexOf("\n", this.offset);
      const end = found < 0 ? this.text.length : found;
      const line = this.text.slice(this.offset, this.text[end - 1] === "\r" ? end - 1 : end);
      if (line.includes('"')) return this.recordWithQuotes();
      this.offset = end + 1;
      if (line.trim() !== "") return line.split(",");
    }
    return null;
  }

  recordWithQuotes() {
    const fields = [];
    for (;;) {
      fields.push(this.text[this.offset] === '"' ? this.quotedField() : this.plainField());
      if (this.text[this.offset] === "\r") this.offset++;
      const separator = this.text[this.offset++];
      if (separator === "\n" || separator === undefined) return fields;
      if (separator !== ",") throw new CaptureError(this.line, "expected a comma after a field");
    }
  }

  plainField() {
    const start = this.offset;
    while (this.offset < this.text.length && !",\r\n".includes(this.text[this.offset])) this.offset++;
    return this.text.slice(start, this.offset);
  }

  quotedField() {
    const start = this.offset + 1;
    do {
      this.offset = this.text.indexOf('"', this.offset + 1) + 1;
      if (this.offset === 0) throw new CaptureError(this.line, "a quoted field is never closed");
    } while (this.text[this.offset] === '"');
    const field = this.text.slice(start, this.offset - 1);
    this.nextLine += field.split("\n").length - 1;
    return field.replace(/""/g, '"');
  }
}

/** @param {string} field */
function quoteForMessage(field) {
  return JSON.stringify(field.length > 40 ? field.slice(0, 40) + "…" : field);
}

/**
 * Removes the apostrophe that keeps a spreadsheet from reading a field as a formula.
 * @param {string} field
 */
function textOfField(field) {
  return field[0] === "'" ? field.slice(1) : field;
}

/** @param {string} kind @param {string} label @param {boolean} hasWork @returns {Category} */
function categoryOf(kind, label, hasWork) {
  if (/^(write|read|copy)\//.test(label)) return "transfer";
  if (kind === "host") return "compile";
  return hasWork || label.startsWith("kernel/") ? "kernel" : "mark";
}

/** @param {string[]} fields @param {number} line @returns {ProfileEvent} */
function parseEvent(fields, line) {
  const [index, , , workItems, bytes, queued, submit, start, end] = COLUMNS.map((name, column) => {
    if (column === 1 || column === 2) return 0;
    const value = DECIMAL.test(fields[column]) ? Number(fields[column]) : NaN;
    if (Math.abs(value) < 1e20 && (column > 4 || value >= 0)) return value;
    const expected = column > 4 ? "a time" : "a count";
    throw new CaptureError(line, `${name} is ${quoteForMessage(fields[column])}; expected ${expected}`);
  });
  const kind = fields[1];
  if (kind !== "device" && kind !== "host") {
    throw new CaptureError(line, `kind is ${quoteForMessage(kind)}; expected device or host`);
  }
  if (end < start) throw new CaptureError(line, `the event ends at ${end}, before it starts at ${start}`);
  const label = textOfField(fields[2]);
  return {
    index, kind, label, workItems, bytes, start, end,
    category: categoryOf(kind, label, workItems > 0 || bytes > 0),
    // Drivers take these two from another clock than the execution's, so they can be slightly late.
    queued: Math.min(queued, submit, start),
    submit: Math.min(submit, start),
    sources: "",
    lines: NO_LINES,
    cached: false,
    forced: false,
  };
}

/** @param {string} field @param {number} line @param {ProfileEvent} event @param {Capture} capture */
function applyDetail(field, line, event, capture) {
  let detail = null;
  try {
    detail = JSON.parse(field);
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
  }
  if (detail === null || typeof detail !== "object") throw new CaptureError(line, "detail is not a JSON object");
  if ("format" in detail && detail.format !== FORMAT_VERSION) {
    throw new CaptureError(line, `the capture has format ${JSON.stringify(detail.format)}; ` +
      `this viewer reads format ${FORMAT_VERSION}`);
  }
  const device = [detail.device, detail.hardware].filter((part) => typeof part === "string").join(" · ");
  if (device) capture.device = device;
  if (typeof detail.peak_gb_per_s === "number" && detail.peak_gb_per_s > 0) capture.peak = detail.peak_gb_per_s;
  if (typeof detail.dropped === "number") capture.dropped = detail.dropped;
  event.cached = detail.cached === true;
  event.forced = detail.forced === true;
  if (!Array.isArray(detail.lines)) return;
  event.lines = /** @type {unknown[]} */ (detail.lines).map((text) => (typeof text === "string" ? text : ""));
}

/** @param {CsvReader} reader */
function parseHeader(reader) {
  const header = reader.next() || [];
  COLUMNS.forEach((name, column) => {
    if (header[column] === name) return;
    const found = column < header.length ? quoteForMessage(header[column]) : "missing";
    throw new CaptureError(reader.line, `column ${column + 1} of the header is ${found}; expected ${name}`);
  });
  return header;
}

/**
 * Skips whatever a program printed before the header. Throws a CaptureError.
 * @param {string} name @param {string} text @returns {Capture}
 */
function parseCapture(name, text) {
  const body = text.replace(/^\uFEFF/, "");
  const offset = body.search(/^"?idx"?,/m);
  if (offset < 0) throw new CaptureError(1, "not a capture: no line starts with the header idx,kind,label,…");
  const reader = new CsvReader(body, offset);
  const header = parseHeader(reader);
  const sources = header.indexOf("sources");
  const detail = header.indexOf("detail");
  /** @type {Capture} */
  const capture = { name, events: [], device: "", peak: NaN, dropped: 0 };
  /** @type {Map<string, string[]>} A row's source text also holds for later rows with the same sources. */
  const texts = new Map();
  for (let fields = reader.next(); fields; fields = reader.next()) {
    if (fields.length !== header.length) {
      throw new CaptureError(reader.line, `expected ${header.length} fields, found ${fields.length}`);
    }
    const event = parseEvent(fields, reader.line);
    if (sources >= 0) event.sources = textOfField(fields[sources]);
    event.lines = texts.get(event.sources) || NO_LINES;
    if (detail >= 0 && fields[detail] !== "") {
      applyDetail(fields[detail], reader.line, event, capture);
      texts.set(event.sources, event.lines);
    }
    capture.events.push(event);
  }
  return capture;
}
