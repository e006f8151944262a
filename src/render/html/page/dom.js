// Builds elements. Names from the job only ever become text nodes.
import { counted, percent } from "./format.js";

export const byId = (id) => document.getElementById(id);

export function fill(parent, ...children) {
  parent.replaceChildren(...children.flat(2).filter(Boolean));
  return parent;
}

// The tag may carry classes, as in "td.number".
export function element(tag, ...children) {
  const [name, ...classes] = tag.split(".");
  const made = document.createElement(name);
  if (classes.length) made.classList.add(...classes);
  return fill(made, ...children);
}

export function styled(target, style) {
  Object.assign(target.style, style);
  return target;
}

export function button(tag, label, onclick) {
  return Object.assign(element(tag, label), { type: "button", onclick });
}

export const swatch = (background) => styled(element("span.swatch"), { background });

export function bar(parts, whole) {
  const cell = ({ bytes, colour, title }) =>
    Object.assign(styled(element("span"), { width: percent(bytes, whole), background: colour }), { title });
  return element("div.bar", parts.filter((part) => part.bytes).map(cell));
}

// The letters run from "a" for nothing to "z" for the top.
export function outline(letters, colour) {
  const [picture, path] = ["svg", "path"].map((name) => document.createElementNS("http://www.w3.org/2000/svg", name));
  const steps = [...letters].map((letter) => `V${"z".charCodeAt(0) - letter.charCodeAt(0)}h1`);
  path.setAttribute("d", `M0 25${steps.join("")}V25z`);
  picture.setAttribute("viewBox", `0 0 ${letters.length} 25`);
  picture.setAttribute("preserveAspectRatio", "none");
  picture.setAttribute("aria-hidden", "true");
  picture.classList.add("outline");
  return fill(styled(picture, { fill: colour }), path);
}

// Its content is built when it first opens.
export function fold(tag, summary, content) {
  const details = element(tag, element("summary", summary));
  details.addEventListener("toggle", () => details.append(...[content()].flat()), { once: true });
  return details;
}

// Puts the first items into the parent, and returns a button that adds more.
export function paged(parent, items, first, noun, build) {
  let shown = 0;
  const more = button("button.plain.link", "", () => show(200));
  function show(count) {
    parent.append(...items.slice(shown, shown + count).flatMap(build));
    shown += count;
    more.hidden = shown >= items.length;
    more.textContent = `and ${counted(items.length - shown, `more ${noun}`)}`;
  }
  show(first);
  return more;
}
