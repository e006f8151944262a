import { bar, byId, element, fill, paged } from "./dom.js";
import { counted, size } from "./format.js";
import { state } from "./state.js";

function nameTable(title, items, noun, describe) {
  const body = element("table");
  const row = (item) =>
    element(
      "tr",
      element("td", element("code", item.name ?? item.path), element("span.dim", ` ${describe(item)}`)),
      element("td.number", size(item.bytes)),
      Object.assign(element("td", bar([{ bytes: item.bytes, colour: "var(--accent)", title: "" }], state.view.total)), {
        width: "25%",
      }),
    );
  return items.length > 0 && element("div", element("h2", title), body, paged(body, items, 6, noun, row));
}

const describeKept = ({ count, how }) => `${counted(count, "tensor")}${how === "reference" ? "" : `, ${how}`}`;

const describeKinds = ({ categories, bytes }) =>
  Object.entries(categories)
    .filter(([, part]) => part > bytes / 10)
    .map(([kind, part]) => `${kind.replace("_", " ")} ${size(part)}`)
    .join(" · ");

export function drawNames() {
  const { kept, modules } = state.view;
  const tables = [
    nameTable("Kept by", kept, "name", describeKept),
    nameTable("By module", modules, "module", describeKinds),
  ];
  fill(byId("names"), tables).hidden = !tables.some(Boolean);
}
