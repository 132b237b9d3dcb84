// The line charts.
const QUARTERS = [0, 0.25, 0.5, 0.75, 1];

class Chart {
  constructor(id, xLabel, yLabel, xTicks, scale = (x) => x) {
    const [left, right, top, bottom] = [42, 348, 10, 228];
    const [first, last] = [scale(xTicks[0]), scale(xTicks.at(-1))];
    this.x = (x) => left + (right - left) * Math.min(1, Math.max(0, (scale(x) - first) / (last - first)));
    this.y = (y) => bottom - (bottom - top) * y;
    const centred = (x, y, text) => svg("text", { x, y, "text-anchor": "middle" }, text);
    const frame = [
      centred((left + right) / 2, bottom + 32, xLabel),
      svg("g", { transform: `translate(9 ${(top + bottom) / 2}) rotate(-90)` }, centred(0, 0, yLabel)),
    ];
    for (const tick of xTicks) {
      frame.push(svg("path", { class: "grid", d: `M${this.x(tick)} ${top}V${bottom}` }));
      frame.push(centred(this.x(tick), bottom + 15, +tick.toPrecision(4)));
    }
    for (const tick of QUARTERS) {
      frame.push(svg("path", { class: "grid", d: `M${left} ${this.y(tick)}H${right}` }));
      frame.push(svg("text", { x: left - 5, y: this.y(tick) + 4, "text-anchor": "end" }, tick));
    }
    this.lines = svg("g", { class: "lines" });
    this.overlay = svg("g");
    this.legend = html("div", { class: "legend" });
    fill(byId(id), { viewBox: "0 0 360 266" }, [...frame, this.lines, this.overlay]).after(this.legend);
  }

  // Each line has a style, xs, ys and a name. Each key has a style and a name.
  draw(lines, keys = lines) {
    const paths = lines.map(({ style, xs, ys, name }) => {
      const point = (x, i) => (Number.isNaN(ys[i]) ? [] : `${this.x(x).toFixed(1)} ${this.y(ys[i]).toFixed(1)}`);
      const points = xs.flatMap(point);
      return svg("path", { class: style, d: points.length ? `M${points.join("L")}` : "" }, svg("title", {}, name));
    });
    this.lines.replaceChildren(...paths);
    this.legend.replaceChildren(...keys.map(legendKey));
  }

  // Each point has an x and a y, and may have a name.
  mark(points) {
    const dot = ({ x, y, name }) =>
      svg("circle", { class: "marker", cx: this.x(x), cy: this.y(y), r: 6 }, svg("title", {}, name ?? ""));
    this.overlay.replaceChildren(...points.map(dot));
  }

  cursor(x) {
    const line = svg("path", { class: "cursor", d: `M${this.x(x ?? 0)} ${this.y(0)}V${this.y(1)}` });
    this.overlay.replaceChildren(...(x === null ? [] : [line]));
  }
}

function legendKey({ style, name }) {
  const shape = style === "marker" ? svg("circle", { cx: 10, cy: 7, r: 6 }) : svg("path", { d: "M0 7h20" });
  return html("span", {}, svg("svg", { width: 20, height: 14 }, fill(shape, { class: style }, [])), name);
}

const thresholdTicks = QUARTERS.map((share) => thresholds[share * (thresholds.length - 1)]);
const charts = {
  pr: new Chart("pr-chart", "Recall", "Precision", QUARTERS),
  threshold: new Chart("threshold-chart", "Score threshold", "", thresholdTicks),
  miss: new Chart("miss-chart", "False positives per image", "Miss rate", [0.001, 0.01, 0.1, 1, 10], Math.log10),
};

function drawCurves(some) {
  const several = some.length > 1;
  const atSteps = thresholds.map((_, step) => figures(some, step));
  const overSteps = (name) => atSteps.map((each) => each[name]);
  const lines = (xs, key) => [
    ...(several ? some.map((each) => ({ style: "faint", xs, ys: each[key], name: each.name })) : []),
    {
      style: "main",
      xs,
      ys: xs.map((_, i) => sum(some.map((each) => each[key][i])) / some.length),
      name: several ? "mean" : some[0].name,
    },
  ];
  const pooled = { style: "recall", xs: overSteps("recall"), ys: overSteps("precision"), name: "pooled" };
  const eachClass = { style: "faint", name: "each class" };
  const dot = { style: "marker", name: "at the threshold" };

  const precisions = lines(recalls, "precisions");
  const missRates = lines(data.fpPerImage, "missRates");
  if (several) {
    charts.pr.draw([...precisions, pooled], [precisions.at(-1), eachClass, pooled, dot]);
    charts.miss.draw(missRates, [missRates.at(-1), eachClass]);
  } else {
    charts.pr.draw(precisions, [...precisions, dot]);
    charts.miss.draw(missRates, [...missRates, dot]);
  }
  charts.threshold.draw([
    { style: "precision", xs: thresholds, ys: overSteps("precision"), name: "precision" },
    { style: "recall", xs: thresholds, ys: overSteps("recall"), name: "recall" },
    { style: "main", xs: thresholds, ys: overSteps("f1"), name: "F1" },
  ]);
}

function markCurves(some, step) {
  const now = figures(some, step);
  charts.pr.mark(now.tp + now.fp ? [{ x: now.recall, y: now.precision }] : []);
  charts.miss.mark(some.length > 1 ? [] : [{ x: now.fp / data.images, y: 1 - now.recall }]);
  charts.threshold.cursor(thresholdOf(some, step));
}

function drawReliability({ bins }) {
  const chart = new Chart("reliability-chart", "Score", "Share of TPs", QUARTERS);
  chart.draw([
    { style: "precision", xs: [0, 1], ys: [0, 1], name: "perfect" },
    { style: "main", xs: bins.map((bin) => bin.score), ys: bins.map((bin) => bin.precision), name: "the model" },
  ]);
  chart.mark(bins.map((bin) => ({ x: bin.score, y: bin.precision, name: counted(bin.detections, "detection") })));
}
