// Building blocks. Text only ever enters the page as text nodes, so a name can never become markup.
const byId = (id) => document.getElementById(id);
const percent = (value) => (100 * value).toFixed(1);
const whole = (value) => value.toLocaleString("en-US");
const sum = (values) => values.reduce((a, b) => a + b, 0);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS(byId("confusion").namespaceURI, tag), attributes, children);

class Chart {
  constructor(id, xLabel, yLabel, xTicks, scale = (x) => x) {
    const [left, right, top, bottom] = [42, 348, 28, 246];
    const [first, last] = [scale(xTicks[0]), scale(xTicks.at(-1))];
    this.x = (x) => left + (right - left) * Math.min(1, Math.max(0, (scale(x) - first) / (last - first)));
    this.y = (y) => bottom - (bottom - top) * y;
    const frame = [];
    for (const tick of xTicks) {
      frame.push(svg("path", { class: "grid", d: `M${this.x(tick)} ${top}V${bottom}` }));
      frame.push(svg("text", { x: this.x(tick), y: bottom + 15, "text-anchor": "middle" }, +tick.toPrecision(4)));
    }
    for (const tick of [0, 0.25, 0.5, 0.75, 1]) {
      frame.push(svg("path", { class: "grid", d: `M${left} ${this.y(tick)}H${right}` }));
      frame.push(svg("text", { x: left - 5, y: this.y(tick) + 4, "text-anchor": "end" }, tick));
    }
    frame.push(svg("text", { x: (left + right) / 2, y: bottom + 32, "text-anchor": "middle" }, xLabel));
    frame.push(svg("text", { transform: `translate(9 ${(top + bottom) / 2}) rotate(-90)`, "text-anchor": "middle" }, yLabel));
    this.lines = svg("g");
    this.overlay = svg("g");
    fill(byId(id), { viewBox: "0 0 360 284" }, [...frame, this.lines, this.overlay]);
  }

  // Each line is [style, xs, ys, name]. The first line of each style goes into the legend.
  draw(lines, legend) {
    const paths = lines.map(([style, xs, ys, name]) => {
      const points = xs.flatMap((x, i) => (Number.isNaN(ys[i]) ? [] : [`${this.x(x).toFixed(1)} ${this.y(ys[i]).toFixed(1)}`]));
      return svg("path", { class: style, d: points.length ? `M${points.join("L")}` : "" }, svg("title", {}, name));
    });
    const keys = legend.flatMap(([style, name], i) => [
      svg("path", { class: style, d: `M${42 + 104 * i} 13h20` }),
      svg("text", { x: 67 + 104 * i, y: 17 }, name),
    ]);
    this.lines.replaceChildren(...paths, ...keys);
  }

  mark(x, y) {
    this.overlay.replaceChildren(...(x === null ? [] : [svg("circle", { class: "marker", cx: this.x(x), cy: this.y(y), r: 6 })]));
  }

  cursor(x) {
    const d = `M${this.x(x ?? 0)} ${this.y(0)}V${this.y(1)}`;
    this.overlay.replaceChildren(...(x === null ? [] : [svg("path", { class: "cursor", d })]));
  }
}

function drawConfusion(names, cells) {
  const side = Math.max(12, Math.min(64, Math.floor(680 / names.length)));
  const shorten = (name) => ([...name].length > 22 ? `${[...name].slice(0, 21).join("")}…` : name);
  const width = (name) => sum([...shorten(name)].map((character) => (character < "\u0250" ? 6.8 : 11.5)));
  const margin = 14 + Math.max(...names.map(width));
  const end = margin + side * names.length;
  const rowSums = names.map(() => 0);
  for (const [row, , count] of cells) rowSums[row] += count;
  const parts = names.flatMap((name, i) => {
    const middle = margin + side * (i + 0.5) + 4;
    const edge = margin + side * i;
    return [
      svg("text", { x: margin - 6, y: middle, "text-anchor": "end" }, shorten(name)),
      svg("text", { transform: `translate(${middle} ${margin - 6}) rotate(-90)` }, shorten(name)),
      svg("path", { class: i < names.length - 1 ? "grid" : "cursor", d: `M${margin} ${edge}H${end}M${edge} ${margin}V${end}` }),
    ];
  });
  for (const [row, column, count] of cells) {
    const [x, y, depth] = [margin + side * column, margin + side * row, 0.1 + 0.9 * Math.sqrt(count / rowSums[row])];
    const title = svg("title", {}, `${names[row]} detected as ${names[column]}: ${whole(count)}`);
    parts.push(svg("rect", { x, y, width: side, height: side, fill: "#005a8f", "fill-opacity": depth }, title));
    if (side >= 7 * String(count).length + 8) {
      const style = depth > 0.62 ? "count dark" : "count";
      parts.push(svg("text", { x: x + side / 2, y: y + side / 2 + 4, "text-anchor": "middle", class: style }, count));
    }
  }
  const figure = fill(byId("confusion"), { width: end + 1, height: end + 1 }, []);
  for (const part of parts) figure.append(part);
}
