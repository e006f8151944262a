// Says which moment is shown, and offers the notable ones.
import { nearestInstant } from "./data.js";
import { button, byId, element, fill, fold } from "./dom.js";
import { counted, figure, size, when } from "./format.js";
import { stackElement } from "./stack.js";
import { chooseInstant, state } from "./state.js";

function landmarks({ shownInstant, peakInstant, when: shownName }) {
  return new Map([
    [peakInstant, "the peak"],
    [shownInstant, shownName],
  ]);
}

export function drawLandmarks() {
  const choice = ([instant, name]) =>
    Object.assign(
      button("button", `Go to ${name}`, () => chooseInstant(instant)),
      { value: instant },
    );
  fill(byId("landmarks"), [...landmarks(state.view)].map(choice));
}

export function drawMoment() {
  const { view, instant } = state;
  const moment = view.instants[instant];
  const name = landmarks(view).get(instant);
  const detailed = nearestInstant(view, instant, "hasStacks");
  const failure = view.failures.find((each) => each.instant === instant);
  const failureFold = ({ bytes, site, isFatal, call }) =>
    fold("details", `A request for ${size(bytes)} at ${site} failed${isFatal ? "" : ", and the job went on"}`, () =>
      stackElement(call),
    );
  for (const choice of byId("landmarks").children)
    choice.setAttribute("aria-pressed", Number(choice.value) === instant);
  fill(byId("moment-title"), `${size(moment.inUse)} live at ${name ? `${name}: ` : ""}${when(moment)}`);
  fill(
    byId("moment-facts"),
    element(
      "p.dim",
      `Moment ${figure(instant + 1)} of ${figure(view.instants.length)}, from ${counted(view.events, "event")}.`,
      view.events > view.instants.length && " The page keeps the highest moment of each stretch of events.",
    ),
    failure && failureFold(failure),
    !moment.hasStacks &&
      element(
        "p.alarm",
        "To stay small, the page has only this moment's largest sites. The nearest with whole stacks: ",
        button("button.plain.link", when(view.instants[detailed]), () => chooseInstant(detailed)),
      ),
  );
}
