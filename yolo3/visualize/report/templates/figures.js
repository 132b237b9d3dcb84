// The data, and the figures at a threshold. A `step` is a position in `thresholds`, or null for the evaluated ones.
const data = JSON.parse(byId("data").textContent);
const { classes, thresholds } = data;
const recalls = classes[0].precisions.map((_, i, all) => i / (all.length - 1));

// Precision is NaN without detections.
function figures(some, step) {
  const total = (name) => sum(some.map((each) => (step === null ? each.evaluated[name] : each[name][step])));
  const tp = total("tp");
  const fp = total("fp");
  const fn = sum(some.map((each) => each.evaluated.objects)) - tp;
  return { tp, fp, fn, precision: tp / (tp + fp), recall: tp / (tp + fn), f1: (2 * tp) / (2 * tp + fp + fn) };
}

// Null if the classes have different ones.
function thresholdOf(some, step) {
  if (step !== null) return thresholds[step];
  return some.length === 1 ? some[0].evaluated.threshold : data.threshold;
}

function bestStep(some) {
  const scores = thresholds.map((_, step) => figures(some, step).f1);
  return scores.lastIndexOf(Math.max(...scores));
}
