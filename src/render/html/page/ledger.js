import { data } from "./data.js";
import { bar, byId, element, fill } from "./dom.js";
import { size } from "./format.js";
import { state } from "./state.js";

// In the order of enum ledger_row.
function ledgerRows({ ledger, hasBlocks }) {
  return [
    ["tensors"],
    ["cached"],
    [hasBlocks ? "outside PyTorch" : "allocations"],
    ["CUDA context", "inferred"],
    ["other processes", ledger.othersAreInferred && "inferred"],
    ["unattributed", ledger.unattributed],
    ["free", !ledger.wasSeen && "at most"],
  ].map(([name, remark], i) => ({ name, remark, bytes: ledger.rows[i] }));
}

export function drawLedger() {
  const { view } = state;
  const row = ({ name, remark, bytes }) =>
    element(
      "tr",
      element("td.tight", name, remark && element("span.dim", ` ${remark}`)),
      element("td.number", size(bytes)),
      Object.assign(element("td", bar([{ bytes, colour: "var(--accent)", title: name }], view.total)), {
        width: "45%",
      }),
    );
  const kinds = data.categories
    .map((name, i) => ({ name, bytes: view.ledger.categories[i] }))
    .filter((kind) => kind.bytes)
    .sort((a, b) => b.bytes - a.bytes);
  const neighbour = ({ pid, bytes, command }) =>
    element("p.dim", `Also on the card: pid ${pid}${bytes ? `, ${size(bytes)}` : ""} `, element("code", command));
  fill(byId("command"), view.command).title = view.command ?? "";
  fill(
    byId("ledger"),
    element("h2", `GPU ${view.index} at ${view.when}`),
    element(
      "p.dim",
      `${[view.name, view.knowsCard ? size(view.total) : "card unknown"].filter(Boolean).join(", ")}; ${view.who}`,
    ),
    element(
      "table",
      ledgerRows(view)
        .filter(({ name, bytes }) => bytes || (bytes === 0 && name === "free"))
        .map(row),
    ),
    (view.hasBlocks || kinds.some(({ name }) => name !== "outside PyTorch")) &&
      element("p.dim", kinds.map(({ name, bytes }) => `${name} ${size(bytes)}`).join(" · ")),
    view.ledger.neighbours.map(neighbour),
  );
}
