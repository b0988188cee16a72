// A sortable table that has elements only for the rows in view, so that its cost does not grow with its length.
/* global element, swatch */
/* exported Table */
"use strict";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {number} width in pixels; 0 shares the rest
 * @property {(row: Row) => string} [words] the cell of a column of text
 * @property {(row: Row) => number} [value] the value of a column of numbers; NaN for none
 * @property {(value: number) => string} [format]
 * @property {(row: Row) => string} [phase] the colour of a swatch before the text
 * @property {(row: Row) => string} [tone] a class for the cell
 */

const ROW_HEIGHT = 26;
// Browsers limit an element's height, so a longer table moves by more than a row for each row scrolled.
const MAX_SCROLL = 8e6;
const MIN_FLEXIBLE_WIDTH = 130;

/** @template Row */
class Table {
  /**
   * @param {HTMLElement} scroller
   * @param {Column<Row>[]} columns
   * @param {{column: number, descending: boolean}} order
   * @param {{select: (row: Row) => void, open: (row: Row) => void}} listener `open` is a double-click or Enter
   */
  constructor(scroller, columns, order, listener) {
    this.scroller = scroller;
    this.columns = columns;
    this.order = order;
    this.listener = listener;
    /** @type {Row[]} */
    this.unsorted = [];
    /** @type {Row[]} */
    this.rows = [];
    /** @type {Row | null} */
    this.selected = null;
    this.first = 0;
    this.headings = columns.map((column, index) => this.makeHeading(column, index));
    this.body = element("tbody", "");
    const table = element("table", "", element("thead", "", element("tr", "", ...this.headings)), this.body);
    table.style.minWidth = `${columns.reduce((sum, column) => sum + (column.width || MIN_FLEXIBLE_WIDTH), 0)}px`;
    this.spacer = element("div", "", table);
    scroller.append(this.spacer);
    scroller.addEventListener("scroll", () => this.render());
    scroller.addEventListener("keydown", (key) => this.onKey(key));
    new ResizeObserver(() => this.render()).observe(scroller);
  }

  /** @param {Column<Row>} column @param {number} index */
  makeHeading(column, index) {
    const button = element("button", "", column.title);
    button.addEventListener("click", () => {
      // The largest number is the interesting one, so numbers start out descending.
      const descending = this.order.column === index ? !this.order.descending : !column.words;
      this.order = { column: index, descending };
      this.setRows(this.unsorted);
    });
    const heading = element("th", column.words ? "words" : "", button);
    if (column.width) heading.style.width = `${column.width}px`;
    return heading;
  }

  /** @param {Row[]} rows */
  setRows(rows) {
    const { words, value } = this.columns[this.order.column];
    const sign = this.order.descending ? -1 : 1;
    const missing = sign * Infinity; // empty cells go last either way
    const keys = rows.map((row) => {
      if (words) return words(row);
      const number = value ? value(row) : NaN;
      return Number.isNaN(number) ? missing : number;
    });
    const positions = rows.map((_, i) => i);
    positions.sort((a, b) => (keys[a] < keys[b] ? -sign : keys[a] > keys[b] ? sign : a - b));
    this.unsorted = rows;
    this.rows = positions.map((i) => rows[i]);
    this.headings.forEach((heading) => heading.removeAttribute("aria-sort"));
    this.headings[this.order.column].setAttribute("aria-sort", this.order.descending ? "descending" : "ascending");
    this.scroller.scrollTop = 0;
    this.render();
  }

  /**
   * Highlights a row and scrolls it into view.
   * @param {Row | null} row
   */
  select(row) {
    this.selected = row;
    const index = row ? this.rows.indexOf(row) : -1;
    const { shown, step } = this.layOut();
    if (index >= 0 && (index < this.first || index >= this.first + shown)) {
      // A row just outside moves in by one, as the arrow keys need; one further away goes to the middle.
      const nearest = index < this.first ? index : index - shown + 1;
      this.scroller.scrollTop = step * (Math.abs(nearest - this.first) === 1 ? nearest : index - (shown >> 1));
    }
    this.render();
  }

  /** Sizes the scroll bar. Gives the number of rows in view, and the pixels of scrolling that move them by one. */
  layOut() {
    const height = this.scroller.clientHeight;
    const shown = Math.min(this.rows.length, Math.max(0, Math.floor(height / ROW_HEIGHT) - 1));
    const hidden = this.rows.length - shown;
    const step = Math.min(ROW_HEIGHT, MAX_SCROLL / hidden);
    this.spacer.style.height = hidden > 0 ? `${height + hidden * step}px` : "";
    return { shown, step };
  }

  render() {
    const { shown, step } = this.layOut();
    this.first = Math.max(0, Math.min(this.rows.length - shown, Math.round(this.scroller.scrollTop / step)));
    while (this.body.rows.length > shown) this.body.deleteRow(-1);
    while (this.body.rows.length < shown) this.addLine();
    for (let i = 0; i < shown; i++) this.fillLine(this.body.rows[i], this.rows[this.first + i]);
  }

  addLine() {
    const line = this.body.insertRow();
    this.columns.forEach(() => line.insertCell());
    line.addEventListener("click", () => this.listener.select(this.rows[this.first + line.sectionRowIndex]));
    line.addEventListener("dblclick", () => this.listener.open(this.rows[this.first + line.sectionRowIndex]));
  }

  /** @param {HTMLTableRowElement} line @param {Row} row */
  fillLine(line, row) {
    line.setAttribute("aria-selected", String(row === this.selected));
    this.columns.forEach(({ words, value, format, phase, tone }, index) => {
      const cell = line.cells[index];
      const number = value ? value(row) : NaN;
      const text = words ? words(row) : Number.isNaN(number) ? "" : (format || String)(number);
      cell.className = words ? "words" : tone ? tone(row) : "";
      if (words) cell.title = text;
      // Replacing what is under the pointer between two clicks would lose the double-click.
      const content = `${phase ? phase(row) : ""} ${text}`;
      if (cell.dataset.content === content) return;
      cell.dataset.content = content;
      cell.replaceChildren(...(phase ? [swatch(phase(row)), text] : [text]));
    });
  }

  /** @param {KeyboardEvent} key */
  onKey(key) {
    if (key.target !== this.scroller || this.rows.length === 0) return;
    if (key.key === "Enter" && this.selected) this.listener.open(this.selected);
    const page = this.body.rows.length;
    /** @type {Record<string, number>} */
    const moves = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity };
    if (!(key.key in moves)) return;
    key.preventDefault();
    const index = (this.selected ? this.rows.indexOf(this.selected) : -1) + moves[key.key];
    this.listener.select(this.rows[Math.max(0, Math.min(this.rows.length - 1, index))]);
  }
}
