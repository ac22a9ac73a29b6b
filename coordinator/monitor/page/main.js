// Asks for the status once a second, and keeps the page in step with it.

import { faults, group, summary, workers } from "./cluster.js";
import { h, patch } from "./dom.js";
import { duration } from "./format.js";
import { chosenJob, details, time } from "./job.js";
import { isOver, jobs, runningJobs } from "./jobs.js";
import { badge } from "./parts.js";
import { get, Lookup } from "./server.js";
import { statistics } from "./statistics.js";

const INTERVAL_MS = 1000;
const OLD_REPORT_S = 12; // A coordinator that gets its turns reports more often than this.
const CARDS = { summary, group, jobs, details, workers, time, statistics, faults };
const ENDINGS = { succeeded: "good", failed: "bad", cancelled: "warn" };

const byId = (id) => document.getElementById(id);
const main = document.querySelector("main");

let status = null;
let answeredAt = null;
let isAnswering = true;

// What the reader has chosen, and what was looked up for it.
const view = {
  job: null, // The one that is shown, as it was last seen.
  metric: null,
  round: null,
  jobSearch: "",
  entrySearch: "",
  chartWidth: 600,
  lookups: {
    job: new Lookup("job.json?id=", draw),
    jobs: new Lookup("jobs.json?search=", draw),
    entries: new Lookup("entries.json?search=", draw),
  },
  set(changes) {
    Object.assign(view, changes);
    draw();
  },
  // The address keeps the choice through a reload, and can be passed on.
  choose(job, changes) {
    if (location.hash !== `#${job.id}`) history.replaceState(null, "", `#${job.id}`);
    view.set({ job, ...changes });
  },
  reveal(button) {
    byId("details").scrollIntoView({ block: "nearest" });
    if (byId("details").offsetTop > byId("jobs").offsetTop) byId("details").focus({ preventScroll: true });
    else button.scrollIntoView({ block: "nearest" });
  },
};

// [tone, word, notices]. A single run takes its server with it when it ends, which is no fault.
function condition() {
  const ended = status?.single_run && !status.jobs.length && status.past_jobs.find(isOver);
  if (ended) {
    const ending = [`The run ${ended.state === "cancelled" ? "was " : ""}${ended.state}.`, "This is its last report."];
    return [ENDINGS[ended.state], `Run ${ended.state}`, [ending]];
  }
  if (!isAnswering) {
    const since = status ? `This is how things stood at ${answeredAt.toLocaleTimeString()}.` : "";
    return status?.single_run
      ? ["warn", "No answer", [["The run has stopped answering.", `Its terminal says how it ended. ${since}`]]]
      : ["bad", "No answer", [["The coordinator is not answering.", `${since} Still trying.`]]];
  }
  if (!status) return ["plain", "Starting", [["The coordinator is starting.", ""]]];
  if (!status.healthy) return ["warn", "Not healthy", status.problems.map((problem) => ["Not healthy:", problem])];
  const age = status.report_age_s;
  if (age < OLD_REPORT_S) return ["good", "Healthy", []];
  return ["plain", "Healthy", [["A long step is under way.", `These figures are ${duration(age)} old.`]]];
}

function draw() {
  const [tone, word, notices] = condition();
  if (status) view.job = chosenJob(status, view, location.hash.slice(1));
  const isTraining = word === "Healthy" && runningJobs(status).includes(view.job);
  document.title = `${isTraining ? `${Math.floor((100 * view.job.round) / view.job.rounds)}%` : word} · statgrove`;
  patch(byId("health"), badge(tone, word));
  patch(
    byId("notices"),
    notices.map(([title, text]) => h(`p.notice.${tone}`, h("strong", title), " ", h("bdi", text))),
  );
  document.documentElement.classList.toggle("stale", word === "No answer");
  main.hidden = !status;
  if (!status) return;
  const isStandby = status.group?.role === "standby";
  main.classList.toggle("standby", isStandby);
  patch(
    byId("about"),
    `${status.single_run ? "single run" : `epoch ${status.epoch}`} · up ${duration(status.uptime_s)} · version ${status.version}`,
  );
  for (const id of isStandby ? ["group"] : Object.keys(CARDS)) patch(byId(id), CARDS[id](status, view));
}

async function ask() {
  try {
    status = await get("status.json");
    answeredAt = new Date();
    isAnswering = true;
    for (const lookup of Object.values(view.lookups)) lookup.ask();
  } catch {
    isAnswering = false;
  }
}

// A hidden tab rests, unless it would miss the end of a single run.
async function refresh() {
  if (!document.hidden || !status || status.single_run) await ask();
  setTimeout(refresh, INTERVAL_MS);
  draw();
}

new ResizeObserver(([card]) => {
  const chartWidth = Math.floor(card.contentRect.width);
  if (chartWidth && chartWidth !== view.chartWidth) requestAnimationFrame(() => view.set({ chartWidth }));
}).observe(byId("details"));
addEventListener("hashchange", draw);
refresh();
