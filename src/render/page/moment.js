// Says which moment is shown, and offers the notable ones.
import { nearestStill } from "./data.js";
import { button, byId, element, fill, fold } from "./dom.js";
import { counted, figure, size, when } from "./format.js";
import { stackElement } from "./stack.js";
import { chooseStill, state } from "./state.js";

function landmarks({ shownStill, peakStill, when: shownName }) {
  return new Map([
    [peakStill, "the peak"],
    [shownStill, shownName],
  ]);
}

export function drawLandmarks() {
  const choice = ([still, name]) =>
    Object.assign(
      button("button", `Go to ${name}`, () => chooseStill(still)),
      { value: still },
    );
  fill(byId("landmarks"), [...landmarks(state.view)].map(choice));
}

export function drawMoment() {
  const { view, still } = state;
  const moment = view.stills[still];
  const name = landmarks(view).get(still);
  const detailed = nearestStill(view, still, "hasStacks");
  const failure = view.failures.find((each) => each.still === still);
  const failureFold = ({ bytes, site, isFatal, call }) =>
    fold("details", `A request for ${size(bytes)} at ${site} failed${isFatal ? "" : ", and the job went on"}`, () =>
      stackElement(call),
    );
  for (const choice of byId("landmarks").children) choice.setAttribute("aria-pressed", Number(choice.value) === still);
  fill(byId("moment-title"), `${size(moment.inUse)} live at ${name ? `${name}: ` : ""}${when(moment)}`);
  fill(
    byId("moment-facts"),
    element(
      "p.dim",
      `Moment ${figure(still + 1)} of ${figure(view.stills.length)}, from ${counted(view.events, "event")}.`,
      view.events > view.stills.length && " The page keeps the highest moment of each stretch of events.",
    ),
    failure && failureFold(failure),
    !moment.hasStacks &&
      element(
        "p.alarm",
        "To stay small, the page has only this moment's largest sites. The nearest with whole stacks: ",
        button("button.plain.link", when(view.stills[detailed]), () => chooseStill(detailed)),
      ),
  );
}
