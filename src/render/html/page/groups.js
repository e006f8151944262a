// The timeline's bands. Their colours mean the same in the flame graph, the segment map and the table.
import { forEachBand, TOO_SMALL } from "./data.js";
import { state } from "./state.js";

const COLOURED_GROUPS = 7;

export const seriesColour = (index) => `var(--series-${index})`;
export const groups = { list: [], byName: new Map() };

const groupName = (origin) => origin[state.grouping] || "(no module)";

export const colourOf = (origin) => seriesColour(groups.byName.get(groupName(origin))?.colour ?? COLOURED_GROUPS);

// A group earns a colour by holding much for long, or much at the moment that the report is about.
function leadingNames(view) {
  const weights = new Map();
  forEachBand(view, (origin, bytes, first, end) => {
    const landmarks = [view.peakInstant, view.shownInstant].filter(
      (instant) => first <= instant && instant < end,
    ).length;
    const name = groupName(origin);
    weights.set(name, (weights.get(name) ?? 0) + bytes * ((end - first) / view.instants.length + landmarks / 2));
  });
  return [...weights.keys()].sort((a, b) => weights.get(b) - weights.get(a));
}

function unrest({ values }) {
  const movement = values.reduce((sum, value, i) => sum + Math.abs(value - (values[i - 1] ?? 0)), 0);
  return movement / (values.reduce((sum, value) => sum + value, 0) || 1);
}

export function regroup() {
  const { view } = state;
  const names = leadingNames(view);
  const newGroup = (name, colour) => ({ name, colour, values: new Float64Array(view.instants.length) });
  const leading = names
    .filter((name) => name !== TOO_SMALL)
    .slice(0, COLOURED_GROUPS)
    .map(newGroup);
  const rest = newGroup("the rest", COLOURED_GROUPS);
  groups.byName = new Map(leading.map((group) => [group.name, group]));
  forEachBand(view, (origin, bytes, first, end) => {
    const { values } = groups.byName.get(groupName(origin)) ?? rest;
    values[first] += bytes;
    if (end < values.length) values[end] -= bytes;
  });
  groups.list = names.length > leading.length ? [...leading, rest] : leading;
  for (const { values } of groups.list) for (let i = 1; i < values.length; i++) values[i] += values[i - 1];
  // Steady bands go below, or they would ride on the restless ones.
  groups.list.sort((a, b) => unrest(a) - unrest(b));
}
