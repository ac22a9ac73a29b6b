// The list of jobs, and what other cards also say of a job.

import { h } from "./dom.js";
import { count, duration, plural, sum } from "./format.js";
import { badge, command, empty, heading, meter, name, scroll, search } from "./parts.js";

const STATE_TONES = { running: "good", paused: "warn", failed: "bad", cancelled: "warn" };

export const isOver = (job) => ["succeeded", "failed", "cancelled"].includes(job.state);
export const runningJobs = (status) => status.jobs.filter((job) => job.state === "running");
export const jobTitle = (job) => job.name || job.id;
export const stateBadges = (job) => [
  job.warning && badge("warn", "warning"),
  badge(STATE_TONES[job.state] ?? "plain", job.state),
];

// Those that run come first, then those that wait, then the latest to end.
export const listedJobs = (status) => [...new Set([...runningJobs(status), ...status.jobs, ...status.past_jobs])];

export function progress(job) {
  const done = job.state === "succeeded" ? 1 : job.round / job.rounds;
  return meter([job.state, done]);
}

export function activity(job) {
  if (job.waiting_for) return `waiting for ${job.waiting_for}`;
  if (job.state !== "running") return null;
  if (job.phase !== "boosting") return `${job.phase} the data`;
  return job.left_s ? `${duration(job.left_s)} left` : "starting";
}

// Short facts with dots between them. Those that are false are left out.
const dotted = (...facts) => facts.filter(Boolean).map((fact, i) => [i > 0 && " · ", h("bdi", fact)]);

export const ownership = (job) =>
  dotted(
    job.submitter && `by ${job.submitter}`,
    job.priority > 1 && `priority ${job.priority}`,
    job.workers && plural(job.workers, "worker"),
  );

export const standing = (job) => dotted(`${count(job.round)} of ${count(job.rounds)} rounds`, activity(job));

function row(job, view) {
  function onclick(event) {
    view.choose(job, { round: null });
    view.reveal(event.currentTarget);
  }
  return h(
    "button.job",
    { "data-key": job.id, "aria-pressed": job.id === view.job?.id, onclick },
    h("span.spread", name(jobTitle(job)), h("span.badges", stateBadges(job))),
    progress(job),
    h("span.muted", standing(job)),
    h("span.spread.muted", h("span", ownership(job)), h("code", job.id.slice(0, 8))),
  );
}

function noJobs(status) {
  if (!status.access) return empty("No jobs yet");
  const { data_root: root } = status.access;
  return empty(
    "No jobs yet",
    h("p", "Submit one, with your own file and column", root && [", from a folder under ", h("bdi", root)], ":"),
    command(status, "train data.csv --label y --model model.json"),
  );
}

export function jobs(status, view) {
  const found = view.lookups.jobs.answerTo(view.jobSearch);
  const total = sum(Object.values(status.job_counts));
  if (!total) return [heading("Jobs"), noJobs(status)];
  const shown = view.jobSearch ? [...(found?.jobs ?? [])] : listedJobs(status);
  if (!view.jobSearch && view.job && !shown.some((job) => job.id === view.job.id)) shown.push(view.job);
  const all = view.jobSearch ? found?.count : total;
  return [
    heading("Jobs", shown.length < all && `${shown.length} of ${count(all)}`),
    !status.single_run && search("Find a job", (jobSearch) => view.set({ jobSearch })),
    scroll("Jobs", shown.length ? shown.map((job) => row(job, view)) : empty(found ? "None matches" : "Searching")),
  ];
}
