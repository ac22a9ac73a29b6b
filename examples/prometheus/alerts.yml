# The times suit jobs whose steps take under ten minutes, with the default --checkpoint.
groups:
  - name: statgrove
    rules:
      # A single run may compute on the coordinator's thread, so old figures count only if they make it unhealthy.
      - alert: StatgroveDown
        expr: up{job="statgrove"} == 0 or (statgrove_report_age_seconds > 30 and statgrove_healthy == 0)
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: The coordinator at {{ $labels.instance }} does not answer, or is stuck.
          runbook: docs/guides/runbook.md#alerts

      - alert: StatgroveJobStalled
        expr: statgrove_jobs{state="running"} > 0 and ignoring(state) changes(statgrove_steps_total[2m]) == 0
        for: 8m
        labels:
          severity: critical
        annotations:
          summary: The job at {{ $labels.instance }} has not ended a step for ten minutes.
          runbook: docs/guides/runbook.md#alerts

      - alert: StatgroveWorkerLost
        expr: increase(statgrove_workers_lost_total[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: The coordinator at {{ $labels.instance }} has lost a worker in the last ten minutes.
          runbook: docs/guides/runbook.md#alerts

      # An idle coordinator has nothing to commit, so its last checkpoint may be any age.
      - alert: StatgroveCheckpointOld
        expr: >
          statgrove_checkpoint_age_seconds > 300
          and ignoring(job_id, job_name) statgrove_job_rounds_done > statgrove_job_rounds_durable
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: Rounds at {{ $labels.instance }} are not saved, and the last checkpoint is over five minutes old.
          runbook: docs/guides/runbook.md#alerts

      - alert: StatgroveCommitsFailing
        expr: statgrove_commits_failing == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: The store at {{ $labels.instance }} refuses commits.
          runbook: docs/guides/runbook.md#alerts

      # A backup or a compaction needs room for a second copy of the store.
      - alert: StatgroveDiskLow
        expr: >
          (statgrove_disk_free_bytes < 0.1 * statgrove_disk_size_bytes and statgrove_disk_free_bytes < 50 * 2^30)
          or statgrove_disk_free_bytes < 2 * statgrove_store_file_bytes
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The store's disk at {{ $labels.instance }} has only {{ $value | humanize1024 }}B free.
          runbook: docs/guides/runbook.md#alerts

      # These three are for groups. Scrape every coordinator of one.
      - alert: StatgroveNoLeader
        expr: count by (group) (statgrove_group_role) unless on (group) statgrove_group_role{role="leader"}
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: No coordinator of the group {{ $labels.group }} leads.
          runbook: docs/guides/runbook.md#alerts

      - alert: StatgroveNoStandby
        expr: statgrove_group_role{role="leader"} unless on (instance) statgrove_standby_state{state="up_to_date"}
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: The leader at {{ $labels.instance }} has no standby that could take over.
          runbook: docs/guides/runbook.md#alerts

      - alert: StatgroveEtcdAway
        expr: statgrove_group_etcd_reachable == 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: The coordinator at {{ $labels.instance }} cannot reach etcd.
          runbook: docs/guides/runbook.md#alerts
