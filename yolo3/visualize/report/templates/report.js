// The controls. Each changes `state`, and the page is drawn from that alone.
const state = { step: null, chosen: "", sortBy: "AP", descending: true, kind: "", allImages: false };
const inView = () => (state.chosen === "" ? classes : [classes[state.chosen]]);
const hasGallery = Boolean(byId("gallery"));
const classMenus = [...document.querySelectorAll(".class-menu")];
const slider = byId("threshold");
const table = new ClassTable(sortBy, chooseInTable);

function update(changes) {
  Object.assign(state, changes);
  byId("saved").value = JSON.stringify(state);
  for (const menu of classMenus) menu.value = state.chosen;
  if ("chosen" in changes) drawCurves(inView());
  showFigures();
  markCurves(inView(), state.step);
  table.show(state);
  if (hasGallery && "allImages" in changes) {
    byId("gallery-kind").value = state.kind;
    showGallery(state);
  }
}

function showFigures() {
  const threshold = thresholdOf(inView(), state.step);
  slider.value = threshold ?? thresholds[0];
  byId("threshold-value").value = threshold ?? "for each class";
  const now = figures(inView(), state.step);
  for (const name of ["precision", "recall", "f1"]) {
    byId(name).textContent = Number.isNaN(now[name]) ? "–" : `${percent(now[name])}%`;
  }
  for (const name of ["tp", "fp", "fn"]) byId(name).textContent = whole(now[name]);
}

function sortBy(title) {
  update({ sortBy: title, descending: state.sortBy === title ? !state.descending : title !== "Class" });
}

function chooseInTable(index) {
  const chosen = state.chosen === index ? "" : index;
  update({ chosen, allImages: false });
  if (chosen !== "") byId("pr-chart").closest("figure").scrollIntoView({ block: "nearest" });
}

function connectControls() {
  const spacing = (thresholds.at(-1) - thresholds[0]) / (thresholds.length - 1);
  fill(slider, { min: thresholds[0], max: thresholds.at(-1), step: spacing }, []);
  slider.oninput = () => update({ step: Math.round((slider.value - thresholds[0]) / spacing) });
  byId("reset").onclick = () => update({ step: null });
  byId("best").onclick = () => update({ step: bestStep(inView()) });
  for (const menu of classMenus) {
    classes.forEach((each, index) => menu.append(new Option(each.name, index)));
    menu.onchange = () => update({ chosen: menu.value, allImages: false });
  }
  byId("enlarged").onclick = () => byId("enlarged").close();
  if (hasGallery) {
    byId("gallery-kind").onchange = (event) => update({ kind: event.target.value, allImages: false });
    byId("more").onclick = () => {
      update({ allImages: true });
      byId("gallery").children[IMAGES_AT_FIRST].querySelector("button").focus();
    };
  }
}

// The style sheet needs the height of the sticky card, and how much a wide table must shrink on paper.
function measure() {
  const controls = document.querySelector(".controls");
  const note = () => document.documentElement.style.setProperty("--controls", `${controls.offsetHeight}px`);
  new ResizeObserver(note).observe(controls);
  for (const each of document.querySelectorAll(".fit-paper")) {
    each.style.setProperty("--zoom", Math.min(1, 640 / each.offsetWidth));
  }
}

connectControls();
if (data.calibration) drawReliability(data.calibration);
if (data.gallery) showSuspects();
measure();
// After Back, the browser has filled `saved` in again by now.
addEventListener("pageshow", () => update({ ...state, ...JSON.parse(byId("saved").value || "{}") }));
