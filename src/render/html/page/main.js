import { data } from "./data.js";
import { byId } from "./dom.js";
import { drawFlame } from "./flame.js";
import { regroup } from "./groups.js";
import { drawLedger } from "./ledger.js";
import { drawLandmarks, drawMoment } from "./moment.js";
import { drawNames } from "./names.js";
import { drawRanks } from "./ranks.js";
import { drawSegments } from "./segments.js";
import { drawSites } from "./sites.js";
import { chooseView, state, update, watch } from "./state.js";
import { drawTimeline, listenToTimeline } from "./timeline.js";
import { drawVerdict } from "./verdict.js";

function setTheme(isDark) {
  document.documentElement.className = isDark ? "dark" : "light";
  update({ isDark });
}

function showCards() {
  watch(["view"], drawLedger);
  watch(["view"], drawNames);
  watch(["view"], drawLandmarks);
  watch(["view", "grouping"], regroup);
  watch(["view", "grouping", "instant", "from", "to", "isDark"], drawTimeline);
  for (const draw of [drawMoment, drawFlame, drawSegments, drawSites]) watch(["view", "grouping", "instant"], draw);
  byId("framework").onchange = drawFlame;
  byId("search").oninput = drawSites;
  chooseView(data.views.find((view) => view.isSubject) ?? data.views[0]);
  listenToTimeline();
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.onchange = () => setTheme(prefersDark.matches);
byId("theme").onclick = () => setTheme(!state.isDark);
setTheme(prefersDark.matches);
drawVerdict();
drawRanks();
if (data.views.length) showCards();
else for (const section of document.querySelectorAll(".needs-card")) section.remove();
