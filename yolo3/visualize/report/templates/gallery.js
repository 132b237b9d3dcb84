// The images: the worst ones, the suspect labels, and the enlarged view of either.
const IMAGES_AT_FIRST = 24;
const MOST_NAMED_BOXES = 8;
const [CORRECT, MISSED] = [0, data.kinds.length - 1];

function frame(look, [left, top, right, bottom], text, title = text) {
  const style = `left:${100 * left}%;top:${100 * top}%;width:${100 * (right - left)}%;height:${100 * (bottom - top)}%`;
  const box = html("span", { class: `box ${look}`, style, title }, html("span", {}, text));
  // The text stands outside the box, unless it would leave the image there.
  box.classList.toggle("at-top", top < 0.1);
  box.classList.toggle("at-bottom", bottom > 0.9);
  box.classList.toggle("at-right", left > 0.7);
  return box;
}

// A button that enlarges the image with its boxes.
function thumbnail({ name, source, size: [width, height] }, frames, caption) {
  const isCrowded = frames.filter((each) => !each.matches(".aside")).length > MOST_NAMED_BOXES;
  const image = html("img", { src: source, alt: name, width, height });
  const view = html("span", { class: isCrowded ? "thumbnail crowded" : "thumbnail" }, image, ...frames);
  const button = html("button", { type: "button", class: "enlarge", "aria-label": `Enlarge ${name}` }, view);
  button.onclick = () => {
    byId("enlarged").style.cssText = `--width:${Math.max(width, 480)}px;--aspect:${width / height}`;
    byId("enlarged-image").replaceChildren(view.cloneNode(true));
    byId("enlarged-caption").textContent = `${name}: ${caption}`;
    byId("enlarged").showModal();
  };
  return button;
}

function errorCard(image, isWanted) {
  const frames = image.boxes.flatMap((box) => {
    const name = data.names[box.class];
    const text = box.kind === MISSED ? name : `${name} ${box.score.toFixed(2)}`;
    const look = { [CORRECT]: "hit", [MISSED]: "missed" }[box.kind] ?? "false";
    const own = frame(isWanted(box) ? look : `${look} aside`, box.at, text, `${text}: ${data.kinds[box.kind]}`);
    if (!isWanted(box) || !box.label) return own;
    return [frame("label", box.label.at, `label: ${data.names[box.label.class]}`), own];
  });
  const caption = html("figcaption", {}, image.name, html("span", {}, image.tally));
  return html("figure", { class: "card" }, thumbnail(image, frames, image.tally), caption);
}

function showGallery({ chosen, kind, allImages }) {
  const fits = (classId, kindId) => (kind === "" || kindId === +kind) && (chosen === "" || classId === classes[chosen].id);
  const isWanted = (box) => fits(box.class, box.kind);
  const errorsIn = (image) => image.boxes.filter((box) => box.kind !== CORRECT && isWanted(box)).length;
  const fitting = data.gallery.images.filter(errorsIn).sort((a, b) => errorsIn(b) - errorsIn(a));
  const shown = allImages ? fitting : fitting.slice(0, IMAGES_AT_FIRST);
  byId("gallery").replaceChildren(...shown.map((image) => errorCard(image, isWanted)));
  byId("more").hidden = shown.length === fitting.length;
  byId("more").textContent = `Show ${counted(fitting.length - shown.length, "more image")}`;

  const total = sum(data.gallery.totals.map(([classId, kindId, count]) => (fits(classId, kindId) ? count : 0)));
  const drawn = sum(shown.map(errorsIn));
  const rest = drawn < total ? ` Not shown: ${whole(total - drawn)}; matches.csv lists them all.` : "";
  const summary = `Showing ${whole(drawn)} of ${counted(total, "error")}.${rest}`;
  byId("gallery-count").textContent = total ? summary : "There is no such error.";
}

function showSuspects() {
  document.querySelectorAll("#suspects figure").forEach((figure, i) => {
    const suspect = data.gallery.suspects[i];
    if (!suspect) return;
    const frames = [frame("false", suspect.suggested, figure.dataset.suggested)];
    if (suspect.labelled) frames.unshift(frame("label", suspect.labelled, `label: ${figure.dataset.labelled}`));
    figure.prepend(thumbnail(data.gallery.images[suspect.image], frames, figure.querySelector("figcaption span").textContent));
  });
}
