// PyTorch's segments, and the blocks that keep each from going back to CUDA.
import { bySite, nearestInstant, segmentsAt } from "./data.js";
import { button, byId, element, fill, fold, paged, styled, swatch } from "./dom.js";
import { counted, percent, size, when } from "./format.js";
import { colourOf } from "./groups.js";
import { chooseInstant, state } from "./state.js";

const USUAL_SEGMENTS = 8;

function segmentMap(segment, largest) {
  const block = ({ offset, bytes, gaps, count, origin }) => {
    const made = element(bytes > largest / 100 ? "span.wide" : "span");
    made.title = `${size(bytes)}${count > 1 ? ` in ${count} blocks, the largest` : ""} from ${origin.site}`;
    return styled(made, {
      left: percent(offset, segment.bytes),
      width: percent(bytes + gaps, segment.bytes),
      background: colourOf(origin),
      opacity: Math.max(0.6, bytes / (bytes + gaps)),
    });
  };
  const map = element("div.map");
  for (const piece of segment.pieces) map.append(block(piece));
  return styled(map, { width: `max(15%, ${percent(segment.bytes, largest)})` });
}

function pinTable(segment, pins) {
  const row = ({ origin, bytes, count }) =>
    element(
      "tr",
      element("td.number", size(bytes)),
      element("td.number", counted(count, "block")),
      element(
        "td",
        swatch(colourOf(origin)),
        element("code", origin.site),
        element("span.dim", ` ${origin.operation}`),
      ),
    );
  const kind = segment.isExpandable ? "Expandable segment" : "Segment";
  const caption = element(
    "caption.dim.tight",
    `${kind} at 0x${segment.address.toString(16)}, made for ${segment.madeBy}`,
  );
  return element("table", caption, pins.map(row));
}

function segmentRow(segment, largest) {
  const pins = bySite(segment.pieces);
  const more = pins.length > 1 ? ` and ${pins.length - 1} more` : "";
  const holder = pins.length
    ? [segment.free ? "pinned by " : "filled by ", element("code", pins[0].origin.site), more]
    : "empty, so PyTorch can give it back";
  const cells = [
    element("span.number", size(segment.bytes)),
    segmentMap(segment, largest),
    element("span.number", segment.free ? `${size(segment.free)} free` : "full"),
    element("span", holder),
  ];
  return fold("details.segment", cells, () => pinTable(segment, pins));
}

export function drawSegments() {
  const { view } = state;
  byId("segments").hidden = !view.hasBlocks;
  const instant = nearestInstant(view, state.instant, "hasLayout");
  const { cachedFree, largestFree, segmentCount } = view.instants[instant];
  const segments = segmentsAt(view, instant).sort((a, b) => b.free - a.free || b.bytes - a.bytes);
  const largest = segments.reduce((most, segment) => Math.max(most, segment.bytes), 0);
  const list = element("div");
  fill(
    byId("segments"),
    element("h3", "Segments"),
    instant !== state.instant &&
      element(
        "p.alarm",
        "To stay small, the page has no map of this very moment. This is the nearest: ",
        button("button.plain.link", when(view.instants[instant]), () => chooseInstant(instant)),
      ),
    element(
      "p.dim",
      `${size(cachedFree)} free (hatched) in ${counted(segmentCount, "segment")}; the largest free piece is ${size(largestFree)}.`,
      segments.length < segmentCount && ` The ${segments.length} with the most free space were kept.`,
      " Open a row for its blocks.",
    ),
    list,
    paged(list, segments, USUAL_SEGMENTS, "segment", (segment) => segmentRow(segment, largest)),
  );
}
