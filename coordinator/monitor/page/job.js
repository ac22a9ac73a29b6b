// The cards about the chosen job: how it stands, its learning curves and the time of its rounds.

import { chart, nearestIndex } from "./chart.js";
import { h } from "./dom.js";
import { count, duration, metric, sum } from "./format.js";
import { isOver, jobTitle, listedJobs, ownership, runningJobs, standing, stateBadges } from "./jobs.js";
import { empty, heading, meter, name } from "./parts.js";

const TIME_PARTS = {
  compute: "The workers' mean computing",
  wire: "Messages, or a crowded host",
  merge: "Adding up, and choosing splits",
  waiting: "For the slowest, or a lost worker",
};

const lacksCurves = (job) => job.round > 0 && job.state !== "running" && job.curves?.round !== job.round;

// Until the reader chooses, the page stays with one job, and leaves it only if it is over and another runs.
function followedJob(status, last) {
  const listed = listedJobs(status);
  const same = listed.find((job) => job.id === last?.id);
  return (same && (isOver(same) ? runningJobs(status)[0] : same)) ?? same ?? listed[0];
}

// The status lists only some jobs, and has the curves of fewer. The others are looked up.
export function chosenJob(status, view, chosenId) {
  const listed = chosenId ? listedJobs(status).find((job) => job.id === chosenId) : followedJob(status, view.job);
  const id = listed?.id ?? chosenId;
  const found = view.lookups.job.answerTo(listed && !lacksCurves(listed) ? "" : id);
  if (found === null) return followedJob(status, view.job); // It was removed.
  if (found) return { ...found, ...listed, curves: found.curves ?? null };
  return listed ?? (view.job?.id === id ? view.job : undefined);
}

function noCurves(job) {
  if (job.curves) {
    const options = [h("code", "--valid"), " or ", h("code", "--valid-fraction")];
    return empty("No validation set", h("p", "Train with ", options));
  }
  if (!job.round) return empty(isOver(job) ? "It finished no round" : "No rounds yet");
  return empty(job.curves === null ? "Its rounds cannot be read" : "Fetching its curves");
}

function curves(job, view) {
  const { rounds, series, best_round: bestRound } = job.curves;
  const metrics = [...new Set(series.map((each) => each.metric))];
  const shown = metrics.includes(view.metric) ? view.metric : metrics[0];
  const lines = series.filter((each) => each.metric === shown);
  const keptRound = isOver(job) ? bestRound : null; // Early stopping discards the rounds after the best.
  const marked = nearestIndex(rounds, view.round ?? keptRound ?? rounds.at(-1));
  const best = bestRound && (keptRound ? `; the model keeps ${count(keptRound)}` : `; best is ${count(bestRound)}`);
  const values = lines.map((line) => `${line.set} ${metric(line.values[marked])}`);
  const tab = (each) =>
    h("button", { "aria-pressed": each === shown, onclick: () => view.choose(job, { metric: each }) }, name(each));
  const key = (line, i) => h(`span.key.color-${i % 6}`, name(line.set), h("strong", metric(line.values[marked])));
  return [
    h("div.tabs", metrics.map(tab)),
    h("div.legend", lines.map(key), h("span.muted", `round ${count(rounds[marked])}`, best)),
    chart({
      rounds,
      lines,
      bestRound,
      marked,
      width: view.chartWidth,
      label: `${shown} by round`,
      reading: `round ${rounds[marked]}: ${values.join(", ")}`,
      onPoint: (round) => view.set({ round }),
    }),
  ];
}

export function details(status, view) {
  const { job } = view;
  if (!job) {
    const hint = h("p", "A job's validation metrics are drawn here, round by round.");
    return [heading("Learning curves"), empty("Nothing to plot", hint)];
  }
  const notice = (tone, title, text) => text && h(`p.notice.${tone}`, h("strong", title), " ", h("bdi", text));
  return [
    heading(name(jobTitle(job)), h("span.badges", stateBadges(job))),
    h("div.facts.muted", h("span", standing(job)), h("span", ownership(job)), h("code", job.id)),
    notice("bad", "Failed:", job.error?.message),
    notice("warn", "Warning:", job.warning),
    job.curves?.series.length ? curves(job, view) : noCurves(job),
  ];
}

export function time(status, { job }) {
  const title = "Where a round's time goes";
  const parts = job?.round_s;
  const whole = parts && sum(Object.values(parts));
  if (!whole) return [heading(title), empty(job?.state === "running" ? "No rounds timed yet" : "The job is not running")];
  const row = ([part, meaning]) =>
    h(
      "div.part",
      h(`span.key.${part}`, h("div", h("div", part), h("div.muted", meaning))),
      h("span.number", duration(parts[part])),
      h("strong.number", `${Math.round((100 * parts[part]) / whole)}%`),
    );
  return [
    heading(title, duration(whole)),
    h("div.muted", name(jobTitle(job))),
    h("div.split", meter(...Object.keys(TIME_PARTS).map((part) => [part, parts[part] / whole]))),
    Object.entries(TIME_PARTS).map(row),
  ];
}
