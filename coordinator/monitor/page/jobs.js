// The cards about jobs: the list, the learning curves and the time of a round.

import { chart, nearestIndex } from "./chart.js";
import { h } from "./dom.js";
import { count, duration, metric, sum } from "./format.js";
import { badge, empty, heading, meter, name } from "./parts.js";

const STATE_TONES = { running: "good", queued: "plain", succeeded: "plain", failed: "bad", cancelled: "warn" };
const TIME_PARTS = {
  compute: "The workers' mean computing",
  wire: "Messages, or a crowded host",
  merge: "Adding up, and choosing splits",
  waiting: "For the slowest, or a lost worker",
};

export const runningJob = (status) => status.jobs.find((job) => job.state === "running");
export const jobTitle = (job) => job.name || job.id;
export const roundSeconds = (status) => status.time.round_s && sum(Object.values(status.time.round_s));

export function progress(job) {
  const done = job.state === "succeeded" ? 1 : job.round / job.rounds;
  return meter([job.state, done]);
}

export function activity(job) {
  if (job.error) return job.error.message;
  if (job.waiting_for) return `waiting for ${job.waiting_for}`;
  if (job.state !== "running") return null;
  if (job.phase !== "boosting") return `${job.phase} the data`;
  return job.left_s ? `${duration(job.left_s)} left` : "starting";
}

function chartedJob(status, view) {
  const chosen = [...status.jobs, ...status.past_jobs].find((job) => job.id === view.job);
  return chosen ?? runningJob(status) ?? status.past_jobs[0];
}

export function jobs(status, view) {
  const all = [...status.jobs, ...status.past_jobs];
  const total = sum(Object.values(status.job_counts));
  if (!total) {
    return [heading("Jobs"), empty("No jobs yet", "Submit one with ", h("code", "statgrove train --coordinator"))];
  }
  const charted = chartedJob(status, view);
  const row = (job) =>
    h(
      "button.job",
      { "aria-pressed": job === charted, onclick: () => view.set({ job: job.state === "running" ? null : job.id }) },
      h("div.spread", name(jobTitle(job)), badge(STATE_TONES[job.state], job.state)),
      progress(job),
      h(
        "div.spread.muted",
        h("span.fixed", `${count(job.round)} of ${count(job.rounds)} rounds`),
        h("bdi.note", { title: activity(job) }, activity(job) ?? job.id.slice(0, 8)),
      ),
    );
  return [heading("Jobs", all.length < total && `${all.length} of ${count(total)}`), h("div.scroll", all.map(row))];
}

function noCurves(job) {
  if (!job) return empty("Nothing to plot", "A job's validation metrics are drawn here, round by round.");
  if (job.curves) {
    return empty("No validation set", "Train with ", h("code", "--valid"), " or ", h("code", "--valid-fraction"));
  }
  if (job.round)
    return empty("These curves are not in memory", h("code", `statgrove job show ${job.id}`), " loads them");
  return empty("No rounds yet", activity(job) ?? job.state);
}

export function curves(status, view) {
  const job = chartedJob(status, view);
  if (!job?.curves?.series.length) return [heading("Learning curves"), noCurves(job)];
  const { rounds, series, best_round: bestRound } = job.curves;
  const metrics = [...new Set(series.map((each) => each.metric))];
  const shown = metrics.includes(view.metric) ? view.metric : metrics[0];
  const lines = series.filter((each) => each.metric === shown);
  const marked = view.round == null ? rounds.length - 1 : nearestIndex(rounds, view.round);
  const tab = (each) =>
    h("button", { "aria-pressed": each === shown, onclick: () => view.set({ metric: each }) }, name(each));
  const key = (line, i) => h(`span.key.color-${i % 6}`, name(line.set), h("strong", metric(line.values[marked])));
  return [
    heading("Learning curves", h("div.tabs", metrics.map(tab))),
    h(
      "div.legend",
      lines.map(key),
      h(
        "span.muted",
        name(jobTitle(job)),
        `, round ${count(rounds[marked])}`,
        bestRound && `; best is ${count(bestRound)}`,
      ),
    ),
    chart({
      rounds,
      lines,
      bestRound,
      marked,
      width: view.chartWidth,
      label: `${shown} by round`,
      onPoint: (round) => view.set({ round }),
    }),
  ];
}

export function time(status) {
  const title = "Where a round's time goes";
  const [parts, whole] = [status.time.round_s, roundSeconds(status)];
  if (!whole) return [heading(title), empty("No rounds timed yet")];
  const row = ([part, meaning]) =>
    h(
      "div.part",
      h(`span.key.${part}`, h("div", h("div", part), h("div.muted", meaning))),
      h("span.number", duration(parts[part])),
      h("strong.number", `${Math.round((100 * parts[part]) / whole)}%`),
    );
  return [
    heading(title, runningJob(status) ? duration(whole) : `${duration(whole)} in the last job`),
    h("div.split", meter(...Object.keys(TIME_PARTS).map((part) => [part, parts[part] / whole]))),
    Object.entries(TIME_PARTS).map(row),
  ];
}
