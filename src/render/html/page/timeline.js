// The timeline's controls, legend and tooltip.
import { drawChart, instantAt } from "./chart.js";
import { byId, element, fill, styled, swatch } from "./dom.js";
import { size, when } from "./format.js";
import { groups, seriesColour } from "./groups.js";
import { chooseInstant, state, update } from "./state.js";

const FEWEST_INSTANTS = 8;
const SHORTEST_DRAG = 6;
const plot = byId("plot");

function showRange(from, wantedSpan) {
  const count = state.view.instants.length;
  const span = Math.min(count, Math.max(FEWEST_INSTANTS, Math.round(wantedSpan)));
  const first = Math.max(0, Math.min(Math.round(from), count - span));
  update({ from: first, to: first + span });
}

function zoom(factor, around = state.instant) {
  const span = state.to - state.from;
  const part = around < state.from || around >= state.to ? 0.5 : (around + 0.5 - state.from) / span;
  showRange(around + 0.5 - part * span * factor, span * factor);
}

function legendItems(tag, instant) {
  const item = ({ name, colour, values }) =>
    element(tag, swatch(seriesColour(colour)), name, " ", element("span.dim", size(values[instant])));
  const reserved = size(state.view.instants[instant].reserved);
  return [element(tag, "━ reserved ", element("span.dim", reserved)), groups.list.map(item).reverse()];
}

function showTip(x) {
  const instant = instantAt(x);
  const moment = state.view.instants[instant];
  const tip = fill(byId("tip"), element("b", `${size(moment.inUse)}, ${when(moment)}`), legendItems("div", instant));
  tip.hidden = false;
  tip.style.left = `${x > plot.clientWidth / 2 ? Math.max(0, x - tip.offsetWidth - 14) : x + 14}px`;
}

function onKey(event) {
  const stride = event.shiftKey ? 10 : 1;
  const page = Math.ceil((state.to - state.from) / 10);
  const action = {
    ArrowLeft: () => chooseInstant(state.instant - stride),
    ArrowRight: () => chooseInstant(state.instant + stride),
    PageUp: () => chooseInstant(state.instant + page),
    PageDown: () => chooseInstant(state.instant - page),
    Home: () => chooseInstant(0),
    End: () => chooseInstant(Infinity),
    "+": () => zoom(0.5),
    "=": () => zoom(0.5),
    "-": () => zoom(2),
    0: () => showRange(0, Infinity),
  }[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
}

function listenToPointer() {
  const brush = byId("brush");
  const pointerX = (event) => event.clientX - plot.getBoundingClientRect().left;
  let start = null;
  plot.onpointerdown = (event) => {
    if (event.button) return;
    start = pointerX(event);
    plot.setPointerCapture(event.pointerId);
  };
  plot.onpointermove = (event) => {
    const x = pointerX(event);
    showTip(x);
    if (start === null) return;
    styled(brush, { left: `${Math.min(start, x)}px`, width: `${Math.abs(x - start)}px` }).hidden = false;
  };
  plot.onpointerup = (event) => {
    if (start === null) return;
    const x = pointerX(event);
    const [first, last] = [Math.min(start, x), Math.max(start, x)].map(instantAt);
    if (Math.abs(x - start) < SHORTEST_DRAG) chooseInstant(instantAt(x));
    else showRange(first, last + 1 - first);
  };
  plot.onlostpointercapture = () => {
    start = null;
    brush.hidden = true;
  };
  plot.onpointerleave = () => {
    byId("tip").hidden = true;
  };
  // A plain wheel is left to scroll the page. Pinching arrives with the control key.
  plot.onwheel = (event) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    zoom(event.deltaY > 0 ? 1.25 : 0.8, instantAt(pointerX(event)));
  };
}

export function drawTimeline() {
  const moment = state.view.instants[state.instant];
  drawChart();
  fill(byId("legend"), legendItems("li", state.instant));
  byId("zoom-reset").disabled = state.to - state.from === state.view.instants.length;
  plot.setAttribute("aria-valuemax", state.view.instants.length - 1);
  plot.setAttribute("aria-valuenow", state.instant);
  plot.setAttribute("aria-valuetext", `${when(moment)}: ${size(moment.inUse)}`);
}

export function listenToTimeline() {
  listenToPointer();
  plot.onkeydown = onKey;
  byId("grouping").value = state.grouping;
  byId("grouping").onchange = (event) => update({ grouping: event.target.value });
  byId("zoom-in").onclick = () => zoom(0.5);
  byId("zoom-out").onclick = () => zoom(2);
  byId("zoom-reset").onclick = () => showRange(0, Infinity);
  new ResizeObserver(drawChart).observe(plot);
}
