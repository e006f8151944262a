// Paints the timeline.
import { byId } from "./dom.js";
import { duration, figure, size } from "./format.js";
import { groups } from "./groups.js";
import { state } from "./state.js";

const MARGIN = { left: 66, right: 10, top: 22, bottom: 38 };
const canvas = byId("chart");
const pen = canvas.getContext("2d");

const plotWidth = () => Math.max(1, canvas.clientWidth - MARGIN.left - MARGIN.right);
const xOf = (instant) => MARGIN.left + ((instant - state.from) / (state.to - state.from)) * plotWidth();
const paint = (name) => getComputedStyle(canvas).getPropertyValue(`--${name}`);

// Instants that share a pixel are shown by the highest, so that no peak is lost.
function columns() {
  const { instants } = state.view;
  const span = state.to - state.from;
  const count = Math.min(span, Math.floor(plotWidth()));
  return Array.from({ length: count }, (_, column) => {
    const [first, end] = [column, column + 1].map((edge) => state.from + Math.floor((edge * span) / count));
    let instant = first;
    let reserved = 0;
    for (let i = first; i < end; i++) {
      if (instants[i].inUse > instants[instant].inUse) instant = i;
      reserved = Math.max(reserved, instants[i].reserved);
    }
    const [left, right] = [column, column + 1].map((edge) => Math.round(MARGIN.left + (edge * plotWidth()) / count));
    return { left, right, instant, reserved };
  });
}

export function instantAt(x) {
  const all = columns();
  return (all.find((column) => x < column.right) ?? all.at(-1)).instant;
}

function stroke(points, colour, dashes = [], width = 1) {
  pen.beginPath();
  for (const point of points) pen.lineTo(...point);
  pen.setLineDash(dashes);
  Object.assign(pen, { strokeStyle: paint(colour), lineWidth: width }).stroke();
}

const rule = (y, ...style) =>
  stroke(
    [
      [MARGIN.left, y],
      [MARGIN.left + plotWidth(), y],
    ],
    ...style,
  );
const upright = (x, top, bottom, ...style) =>
  stroke(
    [
      [x, top],
      [x, bottom],
    ],
    ...style,
  );

function caption(text, x, y, colour, textAlign) {
  pen.setLineDash([]);
  Object.assign(pen, { textAlign, fillStyle: paint(colour), strokeStyle: paint("panel"), lineWidth: 3 });
  pen.strokeText(text, x, y);
  pen.fillText(text, x, y);
}

function paintBands(all, yOf) {
  // The line goes under the bands, where it cannot hide a peak that is one pixel wide.
  const corners = ({ left, right, reserved }) => [left, right].map((x) => [x, yOf(reserved)]);
  stroke(all.flatMap(corners), "ink", [], 1.75);
  const heights = all.map(() => 0);
  for (const { values, colour } of groups.list) {
    pen.fillStyle = paint(`series-${colour}`);
    all.forEach(({ left, right, instant }, i) => {
      const bottom = Math.round(yOf(heights[i]));
      heights[i] += values[instant];
      pen.fillRect(left, bottom, right - left, Math.round(yOf(heights[i])) - bottom);
    });
  }
}

function paintSteps(floor) {
  const { instants } = state.view;
  let lastTick = -Infinity;
  let lastLabel = -Infinity;
  let lastNumber = 0; // an evaluation counts its own steps from 1
  for (let i = state.from; i < state.to; i++) {
    const x = Math.round(xOf(i)) + 0.5;
    if (!instants[i].step || instants[i].step === instants[i - 1]?.step || x < lastTick + 5) continue;
    const isLabelled = instants[i].step > lastNumber && x > lastLabel + 95 && x < canvas.clientWidth - 80;
    upright(x, floor, floor + (isLabelled ? 16 : 4), "dim");
    if (isLabelled) caption(`step ${figure(instants[i].step)}`, x + 4, floor + 17, "dim", "left");
    if (isLabelled) [lastLabel, lastNumber] = [x, instants[i].step];
    lastTick = x;
  }
  for (const [part, align] of [
    [0, "left"],
    [0.5, "center"],
    [1, "right"],
  ]) {
    const x = MARGIN.left + part * plotWidth();
    const instant = state.from + Math.round(part * (state.to - 1 - state.from));
    caption(duration(instants[instant].time), x, floor + 33, "dim", align);
  }
}

// What was asked for stands on what was in use, so that it is seen to pass the card.
function paintRequest(x, inUse, bytes, yOf) {
  const top = Math.max(yOf(inUse + bytes), MARGIN.top);
  Object.assign(pen, { fillStyle: paint("alarm"), globalAlpha: 0.45 }).fillRect(x - 12, top, 12, yOf(inUse) - top);
  pen.globalAlpha = 1;
}

// The context and all that is not this process's take room that its own bands do not show.
function paintTaken(yOf) {
  const { total, ledger } = state.view;
  const [context, others, unattributed] = ledger.rows.slice(3, 6);
  const taken = context + others + unattributed;
  if (!taken) return;
  Object.assign(pen, { fillStyle: paint("dim"), globalAlpha: 0.25 });
  pen.fillRect(MARGIN.left, yOf(total), plotWidth(), yOf(total - taken) - yOf(total));
  pen.globalAlpha = 1;
  const name = taken > context ? "CUDA context and others" : "CUDA context";
  caption(`${name} ${size(taken)}`, MARGIN.left + 4, yOf(total) + 14, "dim", "left");
}

function paintMarks(floor, yOf) {
  const { view } = state;
  const isInSight = (instant) => state.from <= instant && instant < state.to;
  const mark = (instant, symbol, name, y, colour) => {
    const x = xOf(instant + 0.5);
    const isRight = x > canvas.clientWidth / 2;
    caption(symbol, x, y, colour, "center");
    caption(name, x + (isRight ? -9 : 9), y, colour, isRight ? "right" : "left");
  };
  for (const { instant, isFatal, bytes } of view.failures.filter((failure) => isInSight(failure.instant))) {
    if (isFatal && bytes) paintRequest(xOf(instant + 0.5), view.instants[instant].inUse, bytes, yOf);
    upright(xOf(instant + 0.5), MARGIN.top - 6, floor, "alarm", isFatal ? [] : [2, 3], isFatal ? 2 : 1);
    const name = bytes ? `failure: asked for ${size(bytes)}` : "failure";
    mark(instant, "✕", isFatal ? name : "", MARGIN.top - 9, "alarm");
  }
  if (isInSight(state.instant)) upright(xOf(state.instant + 0.5), MARGIN.top, floor, "ink", [5, 3], 1.5);
  if (isInSight(view.peakInstant)) {
    const y = Math.max(yOf(view.peak) - 3, MARGIN.top + 12);
    mark(view.peakInstant, "▼", `peak ${size(view.peak)}`, y, "ink");
  }
}

export function drawChart() {
  const { total, knowsCard } = state.view;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { font: "12px system-ui, sans-serif", lineJoin: "round" });

  const all = columns();
  const highest = Math.max(1024, ...all.map((column) => column.reserved));
  // A small job on a large card would be a flat line.
  const hasFailed = state.view.failures.some((failure) => failure.isFatal);
  const top = highest > total / 3 || (hasFailed && knowsCard) ? Math.max(total, highest) : highest * 1.15;
  const floor = canvas.clientHeight - MARGIN.bottom;
  const yOf = (bytes) => floor - (bytes / top) * (floor - MARGIN.top);
  for (let bytes = 0; bytes <= top; bytes += 2 ** Math.ceil(Math.log2(top / 6))) {
    rule(Math.round(yOf(bytes)) + 0.5, "line");
    caption(bytes ? size(bytes) : "0", MARGIN.left - 6, yOf(bytes) + 4, "dim", "right");
  }
  if (knowsCard && total <= top) paintTaken(yOf);
  paintBands(all, yOf);
  if (knowsCard) {
    if (total <= top) rule(yOf(total), "alarm", [7, 4], 1.5);
    const words = `capacity ${size(total)}${total > top ? ", off the scale ↑" : ""}`;
    caption(words, MARGIN.left + 4, MARGIN.top - 7, "alarm", "left");
  }
  paintSteps(floor);
  paintMarks(floor, yOf);
}
