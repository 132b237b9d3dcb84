// The table of classes. A row is the figures of some classes: of one, or of all in the last row.
const widestBar = Math.max(...classes.map((each) => each.evaluated.objects + each.evaluated.fp));
const meanOf = (name) => (row) => sum(row.some.map((each) => each.evaluated[name])) / row.some.length;

function nameButton(name, row) {
  return row.isTotal ? name : html("button", { type: "button" }, name);
}

function countBar(_, { now, isTotal }) {
  const total = now.tp + now.fp + now.fn;
  const scale = 100 / (isTotal ? total : Math.max(widestBar, total));
  const parts = Object.entries({ hit: now.tp, missed: now.fn, false: now.fp }).filter(([, count]) => count);
  const bars = parts.map(([style, count]) => html("i", { class: style, style: `width:${count * scale}%` }));
  return html("div", { class: "bar" }, ...bars);
}

function smallCurve(_, { some, isTotal }) {
  if (isTotal) return "";
  const points = recalls.map((x, i) => `${x} ${(1 - some[0].precisions[i]).toFixed(3)}`);
  return svg("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" }, svg("path", { d: `M0 1L${points.join("L")}V1` }));
}

// A column sorts by its `value`. A `live` one follows the slider, and a `drawn` one is not printed.
const columns = [
  { title: "Class", value: (row) => row.name, show: nameButton },
  { title: "AP", value: meanOf("ap"), show: percent },
  { title: "Curve", value: meanOf("ap_at_iou"), show: smallCurve, drawn: true },
  { title: "LAMR", value: meanOf("log_average_miss_rate"), show: percent, hint: "Log-average miss rate" },
  { title: "Objects", value: ({ now }) => now.tp + now.fn, show: whole },
  { title: "Threshold", value: (row) => row.threshold, show: (value) => value ?? "", live: true },
  { title: "Detections", value: ({ now }) => now.tp + now.fp, show: whole, live: true },
  { title: "TP, FN, FP", value: ({ now }) => now.fp + now.fn, show: countBar, live: true, drawn: true },
  { title: "TP", value: ({ now }) => now.tp, show: whole, live: true },
  { title: "FP", value: ({ now }) => now.fp, show: whole, live: true },
  { title: "FN", value: ({ now }) => now.fn, show: whole, live: true },
  { title: "Precision", value: ({ now }) => now.precision, show: percent, live: true },
  { title: "Recall", value: ({ now }) => now.recall, show: percent, live: true },
  { title: "F1", value: ({ now }) => now.f1, show: percent, live: true },
].filter(({ title }) => title !== "Threshold" || data.threshold === null);

class ClassTable {
  constructor(onSort, onChoose) {
    const table = byId("classes");
    this.headings = columns.map(({ title, hint, drawn }) => {
      const attributes = { scope: "col", title: hint ?? "", class: drawn ? "drawn" : "" };
      const heading = html("th", attributes, html("button", { type: "button" }, title));
      heading.onclick = () => onSort(title);
      return heading;
    });
    this.rows = classes.map((each) => ClassTable.row({ name: each.name, some: [each] }));
    this.rows.forEach((row, index) => (row.element.onclick = () => onChoose(String(index))));
    this.total = ClassTable.row({ name: "All classes", some: classes, isTotal: true });
    this.body = table.tBodies[0];
    table.tHead.rows[0].append(...this.headings);
    table.tFoot.append(this.total.element);
  }

  static row(row) {
    row.now = figures(row.some, null);
    const cells = columns.map(({ value, show, live, drawn }, i) =>
      html(i ? "td" : "th", { class: drawn ? "drawn" : "" }, live ? "" : show(value(row), row)),
    );
    return { ...row, element: html("tr", {}, ...cells) };
  }

  show({ step, chosen, sortBy, descending }) {
    for (const row of [...this.rows, this.total]) {
      row.now = figures(row.some, step);
      row.threshold = thresholdOf(row.some, step);
      row.element.classList.toggle("chosen", row === this.rows[chosen]);
      columns.forEach(({ value, show, live }, i) => live && row.element.cells[i].replaceChildren(show(value(row), row)));
    }
    const sorted = columns.findIndex(({ title }) => title === sortBy);
    this.headings.forEach((heading, i) => (heading.ariaSort = i === sorted ? (descending ? "descending" : "ascending") : null));
    this.sort(columns[sorted].value, descending ? -1 : 1);
  }

  // An undefined figure comes last either way.
  sort(value, direction) {
    const compare = (a, b) => {
      if (typeof a === "string") return direction * a.localeCompare(b, "en", { numeric: true });
      return Number.isNaN(a) - Number.isNaN(b) || direction * (a - b) || 0;
    };
    const elements = [...this.rows].sort((a, b) => compare(value(a), value(b))).map((row) => row.element);
    const hasMoved = elements.some((element, i) => element !== this.body.rows[i]);
    if (hasMoved) this.body.append(...elements); // which would take the focus from a row
  }
}
