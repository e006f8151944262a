// Every card of every process, side by side.
import { data } from "./data.js";
import { bar, button, byId, element, fill, outline, paged } from "./dom.js";
import { size } from "./format.js";
import { chooseView, state, watch } from "./state.js";

function comparison() {
  if (!data.odd) return data.views.length > 1 && "No peak is more than a tenth away from the median.";
  const { typicalPeak, site, siteDifference } = data.odd;
  const { who, index, peak } = data.views[data.odd.view];
  const reason = site ? ` ${site} holds ${size(siteDifference)} ${peak > typicalPeak ? "more" : "less"} there.` : "";
  return `The odd one out is ${who} on GPU ${index}: it peaks at ${size(peak)}, against a typical ${size(typicalPeak)}.${reason}`;
}

function rankRow(view) {
  const choice = button("button.plain.link", `${view.who}, GPU ${view.index}`, () => chooseView(view));
  const isOdd = view === data.views[data.odd?.view];
  const colour = isOdd ? "var(--alarm)" : "var(--accent)";
  const row = element(
    "tr",
    element("td", choice, " ", isOdd && element("span.badge", "odd one out")),
    element("td", view.host ? `${view.host}, card ${view.card}` : "unknown"),
    element("td.number", size(view.peak)),
    Object.assign(element("td", bar([{ bytes: view.peak, colour, title: "peak" }], view.total)), { width: "16%" }),
    element("td", outline(view.outline, colour)),
    element("td.number", view.ledger.rows.at(-1) === null ? "unknown" : size(view.ledger.rows.at(-1))),
    element("td", view.ending),
  );
  const mark = () => choice.setAttribute("aria-pressed", row.classList.toggle("chosen", view === state.view));
  watch(["view"], mark);
  mark();
  return row;
}

export function drawRanks() {
  if (data.views.length + data.cardless.length < 2) return;
  const standing = (view) => 2 * view.isSubject + (view === data.views[data.odd?.view]);
  const views = [...data.views].sort((a, b) => standing(b) - standing(a));
  const headings = ["Process", "Card", "Peak", "Of the card", "Over time", "Free", "Ending"].map((name) =>
    element(name === "Peak" || name === "Free" ? "th.number" : "th", name),
  );
  const body = element("tbody");
  fill(
    byId("ranks"),
    element("h2", "The whole job"),
    element("p", comparison()),
    views.length > 0 && element("div.scrolls", element("table", element("thead", element("tr", headings)), body)),
    paged(body, views, 8, "row", rankRow),
    data.cardless.map(({ who, ending }) => element("p.dim", `On no card: ${who}; ${ending}`)),
  ).hidden = false;
}
