// What the reader has chosen. The timeline shows the instants from `from` up to but not including `to`.

export const state = { view: null, instant: 0, from: 0, to: 0, grouping: "site", isDark: false };

const watchers = [];

export function watch(keys, draw) {
  watchers.push({ keys, draw });
}

export function update(changes) {
  const changed = Object.keys(changes).filter((key) => state[key] !== changes[key]);
  Object.assign(state, changes);
  for (const { keys, draw } of watchers) if (keys.some((key) => changed.includes(key))) draw();
}

export function chooseView(view) {
  update({ view, instant: view.shownInstant, from: 0, to: view.instants.length });
}

// Pans the timeline as far as it takes to keep the instant in sight.
export function chooseInstant(wanted) {
  const instant = Math.max(0, Math.min(wanted, state.view.instants.length - 1));
  const shift = Math.min(0, instant - state.from) + Math.max(0, instant + 1 - state.to);
  update({ instant, from: state.from + shift, to: state.to + shift });
}
