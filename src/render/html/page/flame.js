// Live memory by stack, outermost call on top.
import { framesOf, heldAt } from "./data.js";
import { button, byId, fill, styled } from "./dom.js";
import { counted, percent, size } from "./format.js";
import { colourOf } from "./groups.js";
import { state } from "./state.js";

const ROW_HEIGHT = 22;
const NARROWEST_PART = 0.003;
const NARROWEST_LABELLED_PART = 0.025;
const FLAME_HELP = "Click a frame to widen it. The arrow keys move between frames.";

function pathOf(origin, showsFramework) {
  const path = framesOf(origin.call)
    .filter((frame) => showsFramework || !frame.isFramework)
    .map(({ id, name, location }) => ({
      key: id,
      label: `${location.split("/").at(-1)} ${name}`.trim(),
      detail: `${location} ${name}`.trim(),
    }));
  const named = (label) => ({ key: label, label, detail: label });
  const leaf = [origin.category, origin.module, origin.operation].filter(Boolean).join(" · ");
  return [...(path.length ? path : [named(origin.site)]), ...(state.view.hasBlocks ? [named(leaf)] : [])];
}

function buildTree() {
  const newNode = (frame, parent) => ({
    ...frame,
    parent,
    bytes: 0,
    count: 0,
    children: new Map(),
    colours: new Set(),
  });
  const root = newNode({ label: "all", detail: "All live memory" }, null);
  for (const { origin, bytes, count } of heldAt(state.view, state.instant)) {
    let node = root;
    for (const frame of pathOf(origin, byId("framework").checked)) {
      if (!node.children.has(frame.key)) node.children.set(frame.key, newNode(frame, node));
      node = node.children.get(frame.key);
    }
    for (; node; node = node.parent) {
      node.bytes += bytes;
      node.count += count;
      node.colours.add(colourOf(origin));
    }
  }
  return root;
}

const largestChildren = (node) => [...node.children.values()].sort((a, b) => b.bytes - a.bytes);

function frameButton(node, row, rows) {
  const detail = `${node.detail}: ${size(node.bytes)} in ${counted(node.count, "allocation")}`;
  const made = button("button", `${node.label} (${size(node.bytes)})`, () => layOut(node).focus());
  const describe = () => fill(byId("flame-detail"), detail);
  const onkeydown = (event) => {
    const at = row.indexOf(node);
    const below = largestChildren(node).find((child) => rows.some((each) => each.includes(child)));
    const moves = { ArrowUp: node.parent, ArrowDown: below, ArrowLeft: row[at - 1], ArrowRight: row[at + 1] };
    if (!(event.key in moves)) return;
    event.preventDefault();
    moves[event.key]?.button.focus();
  };
  if (node.colours.size === 1 && node.parent) styled(made, { background: [...node.colours][0], color: "#000" });
  return Object.assign(made, { title: detail, tabIndex: -1, onfocus: describe, onpointermove: describe, onkeydown });
}

// Gives the whole width to one node, and returns its button.
function layOut(widest) {
  const rows = [];
  function place(node, left, bytes) {
    node.depth = node.parent ? node.parent.depth + 1 : 0;
    rows[node.depth] ??= [];
    rows[node.depth].push(node);
    node.button = styled(frameButton(node, rows[node.depth], rows), {
      top: `${node.depth * ROW_HEIGHT}px`,
      left: percent(left, widest.bytes),
      width: percent(bytes, widest.bytes),
    });
    node.button.classList.toggle("narrow", bytes < widest.bytes * NARROWEST_LABELLED_PART);
  }
  function placeChildren(node, start) {
    let left = start;
    for (const child of largestChildren(node)) {
      if (child.bytes < widest.bytes * NARROWEST_PART) break;
      place(child, left, child.bytes);
      placeChildren(child, left);
      left += child.bytes;
    }
  }
  const callers = [];
  for (let node = widest; node; node = node.parent) callers.unshift(node);
  for (const node of callers) place(node, 0, widest.bytes || 1);
  placeChildren(widest, 0);
  styled(
    fill(
      byId("flame"),
      rows.flat().map((node) => node.button),
    ),
    { height: `${rows.length * ROW_HEIGHT}px` },
  );
  return Object.assign(widest.button, { tabIndex: 0 });
}

export function drawFlame() {
  layOut(buildTree());
  fill(byId("flame-detail"), FLAME_HELP);
}
