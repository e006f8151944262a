// What the reader has chosen. The timeline shows the stills from `from` up to but not including `to`.

export const state = { view: null, still: 0, from: 0, to: 0, grouping: "site", isDark: false };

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
  update({ view, still: view.shownStill, from: 0, to: view.stills.length });
}

// Pans the timeline as far as it takes to keep the still in sight.
export function chooseStill(wanted) {
  const still = Math.max(0, Math.min(wanted, state.view.stills.length - 1));
  const shift = Math.min(0, still - state.from) + Math.max(0, still + 1 - state.to);
  update({ still, from: state.from + shift, to: state.to + shift });
}
