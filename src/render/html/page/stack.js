// A stack, outermost call first, with each run of framework frames folded.
import { framesOf } from "./data.js";
import { element, fold } from "./dom.js";
import { counted } from "./format.js";

const frameLine = (frame) => element("div", frame.location, " ", element("b", frame.name));

export function stackElement(call) {
  if (!call) return element("p.dim", "Its stack was not recorded, or was left out to keep the page small.");
  const runs = [];
  for (const frame of framesOf(call)) {
    if (frame.isFramework && runs.at(-1)?.[0].isFramework) runs.at(-1).push(frame);
    else runs.push([frame]);
  }
  const folded = (run) => fold("details.dim", counted(run.length, "framework frame"), () => run.map(frameLine));
  return element(
    "div.stack",
    runs.map((run) => (run[0].isFramework ? folded(run) : frameLine(run[0]))),
  );
}
