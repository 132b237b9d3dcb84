// Building blocks. Text only ever enters the page as text nodes, so a name can never become markup.
const byId = (id) => document.getElementById(id);
const percent = (value) => (Number.isNaN(value) ? "–" : (100 * value).toFixed(1));
const whole = (value) => value.toLocaleString("en-US");
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const sum = (values) => values.reduce((a, b) => a + b, 0);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS(byId("pr-chart").namespaceURI, tag), attributes, children);
}
