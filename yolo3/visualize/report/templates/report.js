const data = JSON.parse(byId("data").textContent);
const { classes, thresholds } = data;
const recalls = classes[0].precisions.map((_, i, all) => i / (all.length - 1));
const lastStep = thresholds.length - 1;
// `step` is a position in `thresholds`, or null for the thresholds that the run was evaluated at.
const state = { step: null, chosen: null, sortBy: "AP", descending: true };

function figures(some, step) {
  const total = (name) => sum(some.map((each) => (step === null ? each.evaluated[name] : each[name][step])));
  const [tp, fp] = [total("tp"), total("fp")];
  const fn = sum(some.map((each) => each.evaluated.objects)) - tp;
  return { tp, fp, fn, precision: tp / (tp + fp || 1), recall: tp / (tp + fn), f1: (2 * tp) / (2 * tp + fp + fn) };
}
const inView = () => (state.chosen ? [state.chosen] : classes);

const charts = {
  pr: new Chart("pr-chart", "Recall", "Precision", [0, 0.25, 0.5, 0.75, 1]),
  threshold: new Chart("threshold-chart", "Score threshold", "", [0, 1, 2, 3, 4].map((i) => thresholds[(i * lastStep) / 4])),
  miss: new Chart("miss-chart", "False positives per image", "Miss rate", [0.001, 0.01, 0.1, 1, 10], Math.log10),
};

function drawCurves() {
  const all = thresholds.map((_, step) => figures(inView(), step));
  const of = (name) => all.map((each) => (name === "precision" && !(each.tp + each.fp) ? NaN : each[name]));
  const mean = (name) => classes[0][name].map((_, i) => sum(inView().map((each) => each[name][i])) / inView().length);
  const several = inView().length > 1;
  const name = several ? "mean" : inView()[0].name;
  for (const [chart, xs, key] of [[charts.pr, recalls, "precisions"], [charts.miss, data.fpPerImage, "missRates"]]) {
    const lines = [...classes.map((each) => ["faint", xs, each[key], each.name]), ["main", xs, mean(key), name]];
    const legend = [["main", name], ...(several ? [["faint", "each class"]] : [])];
    if (several && chart === charts.pr) {
      lines.push(["recall", of("recall"), of("precision"), "all classes pooled"]);
      legend.push(["recall", "pooled"]);
    }
    chart.draw(lines, legend);
  }
  const styles = [["precision", "precision"], ["recall", "recall"], ["main", "F1"]];
  charts.threshold.draw(styles.map(([style, label]) => [style, thresholds, of(label.toLowerCase()), label]), styles);
}

const mostObjects = Math.max(...classes.map((each) => each.evaluated.objects + each.evaluated.fp));
function countBar({ tp, fp, fn }) {
  const scale = 100 / Math.max(mostObjects, tp + fp + fn);
  const parts = [["hit", tp], ["missed", fn], ["false", fp]].filter(([, count]) => count);
  return html("div", { class: "bar" }, ...parts.map(([style, count]) => html("i", { class: style, style: `width:${count * scale}%` })));
}
function smallCurve(_, each) {
  const d = `M0 1L${recalls.map((x, i) => `${x} ${(1 - each.precisions[i]).toFixed(3)}`).join("L")}V1`;
  return svg("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" }, svg("path", { d }));
}
// Each column has the value that it sorts by, the way to show that, and whether it follows the slider.
const columns = {
  Class: [(each) => each.name, (name) => html("button", { type: "button", title: name }, name)],
  AP: [(each) => each.evaluated.ap, percent],
  Curve: [(each) => each.evaluated.ap_at_iou, smallCurve],
  LAMR: [(each) => each.evaluated.log_average_miss_rate, percent],
  Objects: [(each) => each.evaluated.objects, whole],
  Detections: [(each) => each.now.tp + each.now.fp, whole, true],
  "TP, FN, FP": [(each) => each.now.fp + each.now.fn, (_, each) => countBar(each.now), true],
  ...Object.fromEntries(["TP", "FP", "FN"].map((name) => [name, [(each) => each.now[name.toLowerCase()], whole, true]])),
  ...Object.fromEntries(["Precision", "Recall", "F1"].map((name) => [name, [(each) => each.now[name.toLowerCase()], percent, true]])),
};

function buildTable() {
  for (const title of Object.keys(columns)) {
    const heading = html("th", { scope: "col" }, html("button", { type: "button" }, title));
    if (title === "LAMR") heading.title = "Log-average miss rate; lower is better";
    heading.onclick = () => {
      state.descending = state.sortBy === title ? !state.descending : title !== "Class";
      state.sortBy = title;
      sortTable();
    };
    byId("classes").tHead.rows[0].append(heading);
  }
  classes.forEach((each, index) => {
    const cells = Object.values(columns).map(([value, show, live], i) => html(i ? "td" : "th", {}, live ? "" : show(value(each), each)));
    each.row = html("tr", {}, ...cells);
    each.row.onclick = () => choose(state.chosen === each ? "" : index);
    byId("class").append(new Option(each.name, index));
  });
}

function sortTable() {
  const [value] = columns[state.sortBy];
  const order = (a, b) => (typeof a === "string" ? a.localeCompare(b, "en", { numeric: true }) : a - b);
  const sorted = [...classes].sort((a, b) => order(value(a), value(b)) * (state.descending ? -1 : 1));
  byId("classes").tBodies[0].append(...sorted.map((each) => each.row));
  for (const heading of byId("classes").tHead.rows[0].cells) {
    heading.ariaSort = heading.textContent === state.sortBy ? (state.descending ? "descending" : "ascending") : null;
  }
}

function showThreshold(step) {
  state.step = step;
  const threshold = step === null ? data.threshold : thresholds[step];
  byId("threshold").value = threshold ?? thresholds[0];
  byId("threshold-value").value = threshold ?? "for each class";
  const now = figures(inView(), step);
  for (const name of ["precision", "recall", "f1"]) byId(name).textContent = `${percent(now[name])}%`;
  for (const name of ["tp", "fp", "fn"]) byId(name).textContent = whole(now[name]);
  charts.pr.mark(now.tp + now.fp ? now.recall : null, now.precision);
  charts.miss.mark(inView().length > 1 ? null : now.fp / data.images, 1 - now.recall);
  charts.threshold.cursor(threshold);
  for (const each of classes) {
    each.now = figures([each], step);
    Object.values(columns).forEach(([value, show, live], i) => live && each.row.cells[i].replaceChildren(show(value(each), each)));
  }
}

function choose(index) {
  byId("class").value = index;
  state.chosen = classes[index] ?? null;
  for (const each of classes) each.row.classList.toggle("chosen", each === state.chosen);
  drawCurves();
  showThreshold(state.step);
}

function showGallery() {
  const [classId, kind] = [byId("gallery-class").value, byId("gallery-kind").value];
  const wanted = (box) => (kind === "" || box[0] === +kind) && (classId === "" || box[1] === +classId);
  const faults = (card) => card.boxes.filter((box) => box[0] && wanted(box)).length;
  const cards = data.gallery.filter(faults).sort((a, b) => faults(b) - faults(a));
  const shown = cards.slice(0, 24).map((card) => {
    const boxes = card.boxes.map((box) => {
      const [kindId, id, score, left, top, right, bottom] = box;
      const missed = kindId === data.kinds.length - 1;
      const label = missed ? classes[id].name : `${classes[id].name} ${score.toFixed(2)}`;
      const style = `left:${100 * left}%;top:${100 * top}%;width:${100 * (right - left)}%;height:${100 * (bottom - top)}%`;
      const look = `box ${missed ? "missed" : kindId ? "false" : "hit"}${wanted(box) ? "" : " aside"}`;
      return html("div", { class: look, style, title: `${label}: ${data.kinds[kindId]}` }, html("span", {}, label));
    });
    const look = card.boxes.filter(wanted).length > 8 ? "thumbnail crowded" : "thumbnail";
    const thumbnail = html("div", { class: look }, html("img", { src: card.thumbnail, alt: card.name }), ...boxes);
    const tally = html("span", {}, `${card.tp} TP, ${card.fp} FP, ${card.fn} FN`);
    const figure = html("figure", { class: "card" }, thumbnail, html("figcaption", {}, card.name, tally));
    figure.onclick = () => figure.classList.toggle("large");
    return figure;
  });
  byId("gallery").replaceChildren(...shown);
  byId("gallery-count").textContent = shown.length ? "" : "No image on this page has such an error.";
}

const spacing = (thresholds[lastStep] - thresholds[0]) / lastStep;
fill(byId("threshold"), { min: thresholds[0], max: thresholds[lastStep], step: spacing }, []);
byId("threshold").oninput = (event) => showThreshold(Math.round((event.target.value - thresholds[0]) / spacing));
byId("reset").onclick = () => showThreshold(null);
byId("best").onclick = () => {
  const scores = thresholds.map((_, step) => figures(inView(), step).f1);
  showThreshold(scores.lastIndexOf(Math.max(...scores)));
};
byId("class").onchange = (event) => choose(event.target.value);
buildTable();
choose("");
sortTable();
drawConfusion([...classes.map((each) => each.name), "background"], data.confusion);
if (data.gallery.length) {
  classes.forEach((each, index) => byId("gallery-class").append(new Option(each.name, index)));
  data.kinds.forEach((name, index) => index && byId("gallery-kind").append(new Option(name, index)));
  byId("gallery-class").onchange = byId("gallery-kind").onchange = showGallery;
  showGallery();
}
