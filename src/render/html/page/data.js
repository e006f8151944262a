// Unpacks what ../data.c wrote. A view is one card as one process held it, and an instant is one moment of a view.
import { byId } from "./dom.js";
import { printable } from "./format.js";

export const data = JSON.parse(byId("data").textContent);

function makePrintable(object) {
  for (const [key, value] of Object.entries(object)) {
    if (typeof value === "string") object[key] = printable(value);
    else if (value && typeof value === "object" && typeof value[0] !== "number") makePrintable(value);
  }
}
makePrintable(data);

export const TOO_SMALL = "(smaller holders)";

function unpackInstant([time, step, inUse, reserved, cachedFree, largestFree, segmentCount, hasLayout, hasStacks]) {
  return { time, step, inUse, reserved, cachedFree, largestFree, segmentCount, hasLayout, hasStacks };
}

function unpackSite([name, inFunction, caller, peak, allocations, letters, call]) {
  const { texts } = data;
  return { name: texts[name], inFunction: texts[inFunction], caller: texts[caller], peak, allocations, letters, call };
}

function unpackStack([id, site, module, operation, call]) {
  return [id, { site: data.texts[site], module: data.texts[module], operation: data.texts[operation], call }];
}

for (const view of data.views) {
  view.instants = view.instants.map(unpackInstant);
  view.sites = view.sites.map(unpackSite);
  view.stacks = new Map(view.stacks.map(unpackStack));
  view.origins = new Map();
}

// A stack and a category, which come as one number.
function originOf(view, id) {
  if (!view.origins.has(id)) {
    const { length } = data.categories;
    const rest = { site: TOO_SMALL, module: TOO_SMALL, operation: "", call: 0 };
    const stack = id % (2 * length) < length ? view.stacks.get(Math.floor(id / (2 * length))) : rest;
    view.origins.set(id, { ...stack, category: data.categories[id % length] });
  }
  return view.origins.get(id);
}

// A row is its first instant, how many instants it lasts, and its fields.
function rowsAt(spans, fields, instant) {
  const rows = [];
  for (let at = 0; at < spans.length; at += fields + 2)
    if (spans[at] <= instant && instant < spans[at] + spans[at + 1]) rows.push(spans.slice(at + 2, at + 2 + fields));
  return rows;
}

export function forEachBand(view, visit) {
  const { bands } = view;
  for (let at = 0; at < bands.length; at += 5)
    visit(originOf(view, bands[at + 2]), bands[at + 3], bands[at], bands[at] + bands[at + 1]);
}

export function heldAt(view, instant) {
  const { hasStacks } = view.instants[instant];
  // A band's stack only stands for its site and module.
  const unknown = hasStacks ? {} : { operation: "", call: 0 };
  const holding = ([id, bytes, count]) => ({ origin: { ...originOf(view, id), ...unknown }, bytes, count });
  return rowsAt(hasStacks ? view.held : view.bands, 3, instant).map(holding);
}

// The peak has everything, so there is always one.
export function nearestInstant({ instants }, instant, has) {
  for (let distance = 0; ; distance++)
    for (const each of [instant - distance, instant + distance]) if (instants[each]?.[has]) return each;
}

export function segmentsAt(view, instant) {
  const byAddress = (a, b) => a[0] - b[0];
  const pieces = rowsAt(view.pieces, 5, instant).sort(byAddress);
  let next = 0;
  return rowsAt(view.segments, 5, instant)
    .sort(byAddress)
    .map(([address, bytes, free, stack, isExpandable]) => {
      const segment = { address, bytes, free, isExpandable, madeBy: view.stacks.get(stack).site, pieces: [] };
      for (; next < pieces.length && pieces[next][0] < address + bytes; next++) {
        const [start, held, id, count, gaps] = pieces[next];
        segment.pieces.push({ offset: start - address, bytes: held, origin: originOf(view, id), count, gaps });
      }
      return segment;
    });
}

// Outermost first.
export function framesOf(innermost) {
  const frames = [];
  for (let call = innermost; call; call = data.calls[2 * call]) {
    const id = data.calls[2 * call + 1];
    const [name, location, isFramework] = data.frames.slice(3 * id, 3 * id + 3);
    frames.push({ id, name: data.texts[name], location: data.texts[location], isFramework });
  }
  return frames.reverse();
}

// Adds up holdings or pieces by site, largest first.
export function bySite(holdings) {
  const sites = new Map();
  for (const { origin, bytes, count } of holdings) {
    const site = sites.get(origin.site) ?? { origin, largest: 0, bytes: 0, count: 0 };
    if (bytes > site.largest) Object.assign(site, { origin, largest: bytes });
    site.bytes += bytes;
    site.count += count;
    sites.set(origin.site, site);
  }
  return [...sites.values()].sort((a, b) => b.bytes - a.bytes);
}
