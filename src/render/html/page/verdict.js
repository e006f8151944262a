import { data } from "./data.js";
import { byId, element, fill } from "./dom.js";
import { size } from "./format.js";

const describeShare = ({ name, awake, asleep, kinds }) =>
  `${name}: ${size(awake)}${asleep ? ` awake and ${size(asleep)} asleep` : ""}${kinds ? ` (${kinds})` : ""}`;

export function drawVerdict() {
  const { headline, isHealthy, summary, source, evidence, advice, notFixes, notes, exception, shares } = data.verdict;
  const paragraphs = (texts) => texts.map((text) => element("p", text));
  document.title = `vramtrace: ${headline}`;
  byId("simulated").hidden = !data.isSimulated;
  fill(
    byId("verdict"),
    element(isHealthy ? "h1" : "h1.alarm", headline),
    element("p.lead", summary),
    source && element("pre", source),
    paragraphs(evidence),
    exception && element("p", "It ended on ", element("code", exception)),
    shares.length > 0 && [element("h2", "Who shares the card"), paragraphs(shares.map(describeShare))],
    advice.length > 0 && [
      element("h2", "What to do"),
      element(
        "ol",
        advice.slice(0, 3).map((text) => element("li", text)),
      ),
      advice.length > 3 && element("details", element("summary", "More to try"), paragraphs(advice.slice(3))),
    ],
    notFixes.map((text) => element("p", element("b", "Not a fix: "), text)),
  );
  fill(byId("notes"), element("h2", "Notes"), paragraphs(notes)).hidden = !notes.length;
}
