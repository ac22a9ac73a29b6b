// The cards about the cluster: the summary, the group, workers and faults.

import { h } from "./dom.js";
import { ago, count, duration, plural, size, sum } from "./format.js";
import { activity, jobTitle, progress, runningJobs } from "./jobs.js";
import { badge, command, empty, heading, meter, name, scroll, table } from "./parts.js";

const SILENT_S = 2; // Workers report twice a second.
const LOSS_IS_NEWS_S = 600;

const tile = (title, figure, ...notes) => h("div.card.tile", h("h2", title), h("div.figure", figure), notes);
const note = (...content) => h("div.muted.note", content);

function jobTile(status) {
  const [job, another] = runningJobs(status);
  const others = Object.entries(status.job_counts).filter(([state, number]) => number && state !== "running");
  const counts = note(others.map(([state, number]) => `${count(number)} ${state}`).join(" · "));
  if (!job) return tile("Jobs", "Idle", counts);
  if (another) return tile("Jobs", [count(status.job_counts.running), h("small", " running")], counts);
  const figure = [count(job.round), h("small", ` / ${count(job.rounds)} rounds`)];
  return tile("Job", figure, progress(job), note(name(jobTitle(job)), " · ", activity(job)));
}

function workersTile({ workers, lost_workers: lost, reducers }) {
  const nLost = lost.filter((worker) => worker.age_s < LOSS_IS_NEWS_S).length;
  const threads = plural(sum(workers.map((worker) => worker.threads)), "thread");
  const shards = plural(sum(workers.map((worker) => worker.shards.length)), "shard");
  return tile(
    "Workers",
    [count(workers.length), nLost > 0 && badge("bad", `${nLost} lost`)],
    note(`${threads} · ${shards}`, reducers.ready > 0 && ` · ${plural(reducers.ready, "reducer")}`),
  );
}

function checkpointTile(status) {
  const { commits, failing, last_age_s: age } = status.checkpoints;
  const [job, another] = runningJobs(status);
  if (!status.store) return tile("Last checkpoint", "Off", note("This run keeps no state"));
  const hasEarlierCommit = status.history?.commit > 0 || job?.durable_round > 0;
  return tile(
    "Last checkpoint",
    [commits ? ago(age) : hasEarlierCommit ? "Before this start" : "None yet", failing && badge("bad", "failing")],
    note(job?.durable_round > 0 && !another && `round ${count(job.durable_round)} · `, plural(commits, "commit")),
  );
}

function diskTile({ store }) {
  if (!store) return tile("Disk", "Unused");
  const used = 1 - store.disk_free_bytes / store.disk_bytes;
  const figure = [size(store.disk_free_bytes), h("small", " free")];
  return tile(
    "Disk",
    figure,
    meter([used > 0.9 ? "failed" : "queued", used]),
    note(`the store takes ${size(store.file_bytes)}`),
  );
}

export const summary = (status) => [jobTile, workersTile, checkpointTile, diskTile].map((make) => make(status));

export function group({ group }) {
  if (!group) return [];
  const tones = { up_to_date: "good", absent: "bad" };
  const row = (endpoint, tone, role, ...figures) => ({
    cells: [
      [name(endpoint), endpoint === group.endpoint && h("span.muted", " (this one)")],
      badge(tone, role),
      ...figures,
    ],
  });
  const standbyRow = ({ endpoint, state, lag_batches: batches, lag_bytes: bytes, lag_s: lag, silent_s: silent }) =>
    row(
      endpoint,
      tones[state] ?? "warn",
      `standby, ${state.replaceAll("_", " ")}`,
      count(batches),
      size(bytes),
      duration(lag),
      duration(silent),
    );
  const rows = [
    group.leader && row(group.leader, "good", "leader"),
    group.role === "standby" &&
      row(group.endpoint, group.up_to_date ? "good" : "warn", `standby, ${group.up_to_date ? "" : "not "}up to date`),
    ...group.standbys.map(standbyRow),
  ];
  const lagColumns = [
    ["Batches behind", "number"],
    ["Bytes", "number"],
    ["Lag", "number"],
    ["Silent", "number"],
  ];
  const columns = [["Coordinator", "first"], ["Role"], ...(group.standbys.length ? lagColumns : [])];
  const etcd = group.etcd_reachable ? "etcd answers" : badge("bad", "etcd is away");
  return [heading("Group", name(group.name), " · ", etcd), table("Group", columns, rows.filter(Boolean))];
}

function workerState(worker) {
  if (worker.silent_s >= SILENT_S) return badge("warn", `silent ${duration(worker.silent_s)}`);
  if (worker.overdue) return badge("warn", "overdue");
  if (worker.slowest) return badge("warn", "slowest");
  if (!worker.shards.length) return badge("plain", "idle");
  return badge("good", worker.reducer ? "reducer" : "working");
}

function linkNotes({ busiest_link: link, through_coordinator: isCutOff, failures }) {
  const share = `${Math.round((100 * link.bytes) / link.all_bytes)}% of ${size(link.all_bytes)}`;
  return h(
    "div.links",
    link.all_bytes > 0 && note("Busiest link: into ", link.worker ? h("bdi", link.worker) : "the coordinator", `, with ${share}`),
    isCutOff && note("Workers cannot reach each other, so all goes through the coordinator."),
    failures.map((failure) => note(h("bdi", failure))),
  );
}

export function workers(status) {
  const { workers: present, lost_workers: lost } = status;
  if (!present.length && !lost.length) {
    const hint = status.single_run ? h("p", "They are starting.") : [h("p", "Start one:"), command(status, "worker")];
    return [heading("Workers"), empty("No workers", hint)];
  }
  const longest = Math.max(...present.map((worker) => worker.round_response_s ?? 0));
  const needsLook = (worker) => worker.overdue || worker.slowest || worker.silent_s >= SILENT_S;
  const pace = ({ round_compute_s: compute, round_response_s: response }) =>
    h(
      "div.pace",
      meter(["compute", compute / longest], ["wire", (response - compute) / longest]),
      h("span.number", duration(response)),
      response > 0 && h("span.muted", `${duration(compute)} computing`),
    );
  const running = runningJobs(status);
  const jobOf = (worker) => {
    const job = running.length > 1 && running.find((each) => each.id === worker.job);
    return job && h("div.muted", name(jobTitle(job)));
  };
  const presentRow = (worker) => ({
    key: worker.id,
    cells: [
      [name(worker.name), jobOf(worker)],
      workerState(worker),
      count(worker.shards.length),
      pace(worker),
      count(worker.threads),
      size(worker.bytes_received + worker.bytes_to_workers),
    ],
  });
  const lostRow = (worker) => ({
    kind: "lost",
    cells: [name(worker.name), badge("bad", "lost"), h("span.muted", `${ago(worker.age_s)}: ${worker.reason}`)],
  });
  // A short list stays in order; in a long one, those that need a look must not be out of sight.
  const inOrder = [...present].sort(
    (a, b) =>
      (present.length > 8 && needsLook(b) - needsLook(a)) || a.name.localeCompare(b.name, "en", { numeric: true }),
  );
  const columns = [
    ["Name", "first"],
    ["State"],
    ["Shards", "number"],
    ["Per round"],
    ["Threads", "number"],
    ["Sent", "number"],
  ];
  const rows = [...inOrder.map(presentRow), ...lost.map(lostRow).reverse()];
  return [heading("Workers"), table("Workers", columns, rows), present.length > 1 && linkNotes(status.reducers)];
}

export function faults(status) {
  const row = (fault) => h("li", h("div.muted", ago(fault.age_s)), h("bdi", fault.text));
  const list = scroll("Recent faults", h("ul.faults", status.faults.map(row).reverse()));
  return [heading("Recent faults"), status.faults.length ? list : empty("None")];
}
