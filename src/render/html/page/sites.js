// The table of sites.
import { bySite, heldAt } from "./data.js";
import { button, byId, element, fill, outline, paged } from "./dom.js";
import { counted, figure, size } from "./format.js";
import { colourOf } from "./groups.js";
import { stackElement } from "./stack.js";
import { state } from "./state.js";

const USUAL_SITES = 15;
const COLUMNS = [
  { title: "Site", key: "name" },
  { title: "What", key: "what" },
  { title: "Live", key: "bytes", show: size },
  { title: "Count", key: "count", show: figure },
  { title: "Own peak", key: "peak", show: size },
  { title: "Allocations", key: "allocations", show: figure },
];
const order = { key: "bytes", isRising: false };

function describeSites() {
  const { view } = state;
  const live = new Map(bySite(heldAt(view, state.instant)).map((each) => [each.origin.site, each]));
  const anyStack = new Map([...view.stacks.values()].reverse().map((stack) => [stack.site, stack]));
  return view.sites.map((site) => {
    const { bytes = 0, count = 0, origin = anyStack.get(site.name) ?? { site: site.name } } = live.get(site.name) ?? {};
    const parts = [site.inFunction, site.caller && `from ${site.caller}`, view.hasBlocks && origin.category];
    const what = [...parts, origin.module, origin.operation].filter(Boolean).join(" · ");
    return { ...site, bytes, count, origin, what, call: (bytes && origin.call) || site.call };
  });
}

function siteRow(site) {
  let stackRow = null;
  const opener = button("button.plain.link", element("code", site.name), () => {
    stackRow ??= element("tr", Object.assign(element("td", stackElement(site.call)), { colSpan: COLUMNS.length + 1 }));
    if (stackRow.isConnected) stackRow.remove();
    else row.after(stackRow);
    opener.setAttribute("aria-expanded", stackRow.isConnected);
  });
  opener.setAttribute("aria-expanded", false);
  const row = element(
    "tr",
    element("td", opener),
    element("td.dim", site.what),
    COLUMNS.filter((column) => column.show).map(({ key, show }) => element("td.number", show(site[key]))),
    element("td", outline(site.letters, colourOf(site.origin))),
  );
  return row;
}

function heading({ title, key, show }) {
  const arrow = key !== order.key ? "" : order.isRising ? " ▲" : " ▼";
  const sorter = button("button.plain", title + arrow, () => {
    Object.assign(order, { key, isRising: key === order.key ? !order.isRising : !show });
    drawSites();
    byId(`sort-${key}`).focus();
  });
  const cell = element(show ? "th.number" : "th", Object.assign(sorter, { id: `sort-${key}` }));
  if (arrow) cell.setAttribute("aria-sort", order.isRising ? "ascending" : "descending");
  return cell;
}

function compareSites(a, b) {
  const [first, second] = [a[order.key], b[order.key]];
  const rising = typeof first === "string" ? first.localeCompare(second, "en", { numeric: true }) : first - second;
  return order.isRising ? rising : -rising;
}

export function drawSites() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const matches = ({ name, what }) => words.every((word) => `${name} ${what}`.toLowerCase().includes(word));
  const sites = describeSites().filter(matches).sort(compareSites);
  const leftOut = state.view.siteCount - state.view.sites.length;
  const body = element("tbody");
  fill(
    byId("site-table"),
    element("table", element("thead", element("tr", COLUMNS.map(heading), element("th", "Over time"))), body),
    paged(body, sites, USUAL_SITES, "site", siteRow),
    element(
      "p.dim",
      sites.length ? "Live and Count are at the moment shown. Open a site for its stack." : "No site matches.",
      leftOut > 0 && ` Left out to keep the page small: ${counted(leftOut, "site")} with lower peaks.`,
    ),
  );
}
