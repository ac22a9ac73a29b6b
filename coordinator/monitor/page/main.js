// Asks for the status once a second, and keeps the page in step with it.

import { accumulators, faults, group, summary, workers } from "./cluster.js";
import { h, patch } from "./dom.js";
import { duration } from "./format.js";
import { curves, jobs, runningJob, time } from "./jobs.js";
import { badge } from "./parts.js";

const INTERVAL_MS = 1000;
const PATIENCE_MS = 4000;
const OLD_REPORT_S = 12; // A coordinator that gets its turns reports more often than this.
const CARDS = { summary, group, curves, time, workers, jobs, accumulators, faults };

const byId = (id) => document.getElementById(id);
const main = document.querySelector("main");

let status = null;
let answeredAt = null;
let isAnswering = true;

// What the reader has chosen.
const view = {
  job: null,
  metric: null,
  round: null,
  chartWidth: 600,
  set(changes) {
    Object.assign(view, changes);
    if (status) for (const id of ["curves", "jobs"]) patch(byId(id), CARDS[id](status, view));
  },
};

function notices() {
  const notice = (tone, title, text) => h(`p.notice.${tone}`, h("strong", title), " ", h("bdi", text));
  if (!isAnswering) {
    const since = status ? `This is how things stood at ${answeredAt.toLocaleTimeString()}. ` : "";
    const outlook = status?.single_run ? "The run has probably ended." : "Still trying.";
    return notice("bad", "The coordinator is not answering.", since + outlook);
  }
  if (!status) return notice("warn", "The coordinator is starting.", "");
  if (!status.healthy) return status.problems.map((problem) => notice("warn", "Not healthy:", problem));
  const age = status.report_age_s;
  return age >= OLD_REPORT_S && notice("warn", "A long step is under way.", `These figures are ${duration(age)} old.`);
}

function health() {
  if (!isAnswering) return ["bad", "No answer"];
  if (!status) return ["plain", "Starting"];
  return status.healthy ? ["good", "Healthy"] : ["warn", "Not healthy"];
}

function draw() {
  const [tone, word] = health();
  const job = tone === "good" && runningJob(status);
  document.title = `${job ? `${Math.floor((100 * job.round) / job.rounds)}%` : word} · statgrove`;
  patch(byId("health"), badge(tone, word));
  patch(byId("notices"), notices());
  main.hidden = !status;
  main.classList.toggle("stale", !isAnswering);
  if (!status) return;
  const isStandby = status.group?.role === "standby";
  main.classList.toggle("standby", isStandby);
  patch(
    byId("about"),
    `${status.single_run ? "single run" : `epoch ${status.epoch}`} · up ${duration(status.uptime_s)} · version ${status.version}`,
  );
  for (const id of isStandby ? ["group"] : Object.keys(CARDS)) patch(byId(id), CARDS[id](status, view));
}

// A stamp has 64 bits, and a number here only 53, so its digits are kept.
const parse = (text) =>
  JSON.parse(text, (key, value, context) => (key === "stamp" ? (context?.source ?? value) : value));

async function ask() {
  try {
    const response = await fetch("status.json", { signal: AbortSignal.timeout(PATIENCE_MS) });
    const text = await response.text();
    status = text === "starting\n" ? null : parse(text);
    answeredAt = new Date();
    isAnswering = true;
  } catch {
    isAnswering = false;
  }
}

async function refresh() {
  if (!document.hidden || !answeredAt) await ask();
  setTimeout(refresh, INTERVAL_MS);
  draw();
}

new ResizeObserver(([card]) => {
  const chartWidth = Math.floor(card.contentRect.width);
  if (chartWidth && chartWidth !== view.chartWidth) requestAnimationFrame(() => view.set({ chartWidth }));
}).observe(byId("curves"));
refresh();
