# Unit tests of the alert rules, for "promtool test rules". Each rule has a case in which it fires, and a close one in which it
# stays quiet. The samples are a minute apart.
rule_files: [../../../configs/prometheus/alerts.yml]
tests:
  - name: FerryDown fires
    interval: 1m
    input_series:
      - {series: 'up{instance="a", job="ferry"}', values: 0x90}
    alert_rule_test:
      - alertname: FerryDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, job: ferry}
            exp_annotations: {summary: "a does not answer. Its messages wait for it."}
  - name: FerryDown is quiet if a node answers, and another job is down
    interval: 1m
    input_series:
      - {series: 'up{instance="a", job="ferry"}', values: 1x90}
      - {series: 'up{instance="a", job="other"}', values: 0x90}
    alert_rule_test: [{alertname: FerryDown, eval_time: 2m}]

  - name: FerryDiskNearlyFull fires
    interval: 1m
    input_series:
      - {series: 'ferry_journal_room_bytes{instance="a"}', values: 50000000000-500000000x90}
    alert_rule_test:
      - alertname: FerryDiskNearlyFull
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "a will soon refuse puts. Get messages, or free some space."}
  - name: FerryDiskNearlyFull is quiet if there is room for days
    interval: 1m
    input_series:
      - {series: 'ferry_journal_room_bytes{instance="a"}', values: 50000000000-1000000x90}
    alert_rule_test: [{alertname: FerryDiskNearlyFull, eval_time: 40m}]

  - name: FerryDiskHung fires
    interval: 1m
    input_series:
      - {series: 'ferry_journal_hung{instance="a"}', values: 1x90}
    alert_rule_test:
      - alertname: FerryDiskHung
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "The disk of a completes no writes. Check the device, and whether it is frozen."}
  - name: FerryDiskHung is quiet if the disk works
    interval: 1m
    input_series:
      - {series: 'ferry_journal_hung{instance="a"}', values: 0x90}
    alert_rule_test: [{alertname: FerryDiskHung, eval_time: 1m}]

  - name: FerrySlowDisk fires
    interval: 1m
    input_series:
      - {series: 'ferry_journal_sync_seconds_bucket{instance="a", le="0.1"}', values: 0+50x90}
      - {series: 'ferry_journal_sync_seconds_bucket{instance="a", le="1"}', values: 0+100x90}
      - {series: 'ferry_journal_sync_seconds_bucket{instance="a", le="+Inf"}', values: 0+100x90}
    alert_rule_test:
      - alertname: FerrySlowDisk
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "Syncs on a take over 100 ms, and every commit waits for one."}
  - name: FerrySlowDisk is quiet if one sync in a thousand is slow
    interval: 1m
    input_series:
      - {series: 'ferry_journal_sync_seconds_bucket{instance="a", le="0.1"}', values: 0+999x90}
      - {series: 'ferry_journal_sync_seconds_bucket{instance="a", le="1"}', values: 0+1000x90}
      - {series: 'ferry_journal_sync_seconds_bucket{instance="a", le="+Inf"}', values: 0+1000x90}
    alert_rule_test: [{alertname: FerrySlowDisk, eval_time: 20m}]

  - name: FerryQueueNearlyFull fires
    interval: 1m
    input_series:
      - {series: 'ferry_queue_depth{instance="a", queue="Q"}', values: 81x90}
      - {series: 'ferry_queue_max_depth{instance="a", queue="Q"}', values: 100x90}
    alert_rule_test:
      - alertname: FerryQueueNearlyFull
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, queue: Q}
            exp_annotations: {summary: "Q on a is over 80% of its MAXDEPTH."}
  - name: FerryQueueNearlyFull is quiet if the queue is at 80%
    interval: 1m
    input_series:
      - {series: 'ferry_queue_depth{instance="a", queue="Q"}', values: 80x90}
      - {series: 'ferry_queue_max_depth{instance="a", queue="Q"}', values: 100x90}
    alert_rule_test: [{alertname: FerryQueueNearlyFull, eval_time: 6m}]

  - name: FerryQueueStalled fires
    interval: 1m
    input_series:
      - {series: 'ferry_queue_oldest_age_seconds{instance="a", queue="Q"}', values: 0+60x90}
      - {series: 'ferry_queue_gets_total{instance="a", queue="Q"}', values: 7x90}
    alert_rule_test:
      - alertname: FerryQueueStalled
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, queue: Q}
            exp_annotations: {summary: "Nothing has left Q on a for 15 minutes."}
  - name: FerryQueueStalled is quiet if other messages leave
    interval: 1m
    input_series:
      - {series: 'ferry_queue_oldest_age_seconds{instance="a", queue="Q"}', values: 0+60x90}
      - {series: 'ferry_queue_gets_total{instance="a", queue="Q"}', values: 0+1x90}
    alert_rule_test: [{alertname: FerryQueueStalled, eval_time: 20m}]

  - name: FerryDeadLetters fires
    interval: 1m
    input_series:
      - {series: 'ferry_queue_depth{instance="a", queue="OUR.DLQ"}', values: 1x90}
      - {series: 'ferry_dead_letter_queue_info{instance="a", queue="OUR.DLQ"}', values: 1x90}
    alert_rule_test:
      - alertname: FerryDeadLetters
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, queue: OUR.DLQ}
            exp_annotations: {summary: "a has dead letters on OUR.DLQ. See ferry dlq."}
  - name: FerryDeadLetters is quiet if only queues that are not the DEADQ here hold messages
    interval: 1m
    input_series:
      - {series: 'ferry_queue_depth{instance="a", queue="OUR.DLQ"}', values: 0x90}
      - {series: 'ferry_queue_depth{instance="a", queue="Q"}', values: 1x90}
      - {series: 'ferry_dead_letter_queue_info{instance="a", queue="OUR.DLQ"}', values: 1x90}
      - {series: 'ferry_dead_letter_queue_info{instance="b", queue="Q"}', values: 1x90}
    alert_rule_test: [{alertname: FerryDeadLetters, eval_time: 6m}]

  - name: FerryChannelRetrying fires
    interval: 1m
    input_series:
      - {series: 'ferry_channel_backlog{instance="a", channel="A.B"}', values: 1x90}
      - {series: 'ferry_channel_state{instance="a", channel="A.B", type="SDR", state="RETRYING"}', values: 1x90}
    alert_rule_test:
      - alertname: FerryChannelRetrying
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, channel: A.B}
            exp_annotations: {summary: "Messages on a wait for channel A.B, which is retrying. See ferry doctor."}
  - name: FerryChannelRetrying is quiet if the messages are for another channel
    interval: 1m
    input_series:
      - {series: 'ferry_channel_backlog{instance="a", channel="A.B"}', values: 0x90}
      - {series: 'ferry_channel_state{instance="a", channel="A.B", type="SDR", state="RETRYING"}', values: 1x90}
      - {series: 'ferry_channel_backlog{instance="a", channel="A.C"}', values: 1x90}
      - {series: 'ferry_channel_state{instance="a", channel="A.C", type="SDR", state="RUNNING"}', values: 1x90}
    alert_rule_test: [{alertname: FerryChannelRetrying, eval_time: 6m}]

  - name: FerryChannelStopped fires
    interval: 1m
    input_series:
      - {series: 'ferry_channel_state{instance="a", channel="A.B", type="SDR", state="STOPPED"}', values: 1x90}
    alert_rule_test:
      - alertname: FerryChannelStopped
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, channel: A.B, type: SDR, state: STOPPED}
            exp_annotations: {summary: "Channel A.B on a is STOPPED, and stays so until START CHANNEL. See ferry doctor."}
  - name: FerryChannelStopped is quiet if it was started again within 5 minutes
    interval: 1m
    input_series:
      - {series: 'ferry_channel_state{instance="a", channel="A.B", type="SDR", state="STOPPED"}', values: 1x3 stale}
      - {series: 'ferry_channel_state{instance="a", channel="A.B", type="SDR", state="RUNNING"}', values: _x4 1x90}
    alert_rule_test: [{alertname: FerryChannelStopped, eval_time: 6m}]

  - name: FerryChannelNotStarted fires
    interval: 1m
    input_series:
      - {series: 'ferry_channel_backlog{instance="a", channel="A.B"}', values: 1x90}
      - {series: 'ferry_channel_state{instance="a", channel="A.B", type="SDR", state="INACTIVE"}', values: 1x90}
    alert_rule_test:
      - alertname: FerryChannelNotStarted
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, channel: A.B}
            exp_annotations: {summary: "Messages on a wait for channel A.B, which nothing has started. See ferry doctor."}
  - name: FerryChannelNotStarted is quiet if the inactive channel has no messages
    interval: 1m
    input_series:
      - {series: 'ferry_channel_backlog{instance="a", channel="A.B"}', values: 0x90}
      - {series: 'ferry_channel_state{instance="a", channel="A.B", type="SDR", state="INACTIVE"}', values: 1x90}
      - {series: 'ferry_channel_backlog{instance="a", channel="A.C"}', values: 1x90}
      - {series: 'ferry_channel_state{instance="a", channel="A.C", type="SDR", state="RUNNING"}', values: 1x90}
    alert_rule_test: [{alertname: FerryChannelNotStarted, eval_time: 6m}]

  - name: FerryChannelInDoubt fires
    interval: 1m
    input_series:
      - {series: 'ferry_channel_in_doubt{instance="a", channel="A.B"}', values: 50x90}
    alert_rule_test:
      - alertname: FerryChannelInDoubt
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, channel: A.B}
            exp_annotations: {summary: "Channel A.B on a has messages in doubt until it reaches its partner. See ferry doctor."}
  - name: FerryChannelInDoubt is quiet if a handshake has settled it
    interval: 1m
    input_series:
      - {series: 'ferry_channel_in_doubt{instance="a", channel="A.B"}', values: 50x3 0x90}
    alert_rule_test: [{alertname: FerryChannelInDoubt, eval_time: 6m}]

  - name: FerryBranchInDoubt fires
    interval: 1m
    input_series:
      - {series: 'ferry_prepared_branch_oldest_age_seconds{instance="a"}', values: 0+60x90}
    alert_rule_test:
      - alertname: FerryBranchInDoubt
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "An XA branch on a has waited over 5 minutes for its transaction manager. See ferry tx."}
  - name: FerryBranchInDoubt is quiet if there is always a branch, but never an old one
    interval: 1m
    input_series:
      - {series: 'ferry_prepared_branch_oldest_age_seconds{instance="a"}', values: 1x90}
    alert_rule_test: [{alertname: FerryBranchInDoubt, eval_time: 6m}]

  - name: FerryCommitUnconfirmed fires
    interval: 1m
    input_series:
      - {series: 'ferry_unconfirmed_decision_oldest_age_seconds{instance="a"}', values: 0+60x90}
    alert_rule_test:
      - alertname: FerryCommitUnconfirmed
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "A unit of work committed on a over 5 minutes ago, and not yet in every database. See ferry tx."}
  - name: FerryCommitUnconfirmed is quiet if the databases confirm at once
    interval: 1m
    input_series:
      - {series: 'ferry_unconfirmed_decision_oldest_age_seconds{instance="a"}', values: 1x90}
    alert_rule_test: [{alertname: FerryCommitUnconfirmed, eval_time: 6m}]

  - name: FerryReloadFailed fires
    interval: 1m
    input_series:
      - {series: 'ferry_config_reload_failed{instance="a"}', values: 1x90}
    alert_rule_test:
      - alertname: FerryReloadFailed
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "The last reload on a failed. ferry status gives the cause."}
  - name: FerryReloadFailed is quiet if a later reload has succeeded
    interval: 1m
    input_series:
      - {series: 'ferry_config_reload_failed{instance="a"}', values: 1x3 0x90}
    alert_rule_test: [{alertname: FerryReloadFailed, eval_time: 6m}]

  - name: FerryConfigDrift fires
    interval: 1m
    input_series:
      - {series: 'ferry_config_drift{instance="a"}', values: 2x90}
    alert_rule_test:
      - alertname: FerryConfigDrift
        eval_time: 61m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a differs from its configuration. ferry plan lists the differences."}
  - name: FerryConfigDrift is quiet if the change was undone within the hour
    interval: 1m
    input_series:
      - {series: 'ferry_config_drift{instance="a"}', values: 2x50 0x40}
    alert_rule_test: [{alertname: FerryConfigDrift, eval_time: 61m}]

  - name: FerryEventsDropped fires
    interval: 1m
    input_series:
      - {series: 'ferry_events_undelivered_total{instance="a"}', values: 0x10 3x80}
    alert_rule_test:
      - alertname: FerryEventsDropped
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "A subscriber on a has missed events. Get the messages from its queue, or delete the subscription."}
  - name: FerryEventsDropped is quiet if the last loss was long ago
    interval: 1m
    input_series:
      - {series: 'ferry_events_undelivered_total{instance="a"}', values: 0 3x90}
    alert_rule_test: [{alertname: FerryEventsDropped, eval_time: 15m}]

  - name: FerryMemberLost fires
    interval: 1m
    input_series:
      - {series: 'ferry_gossip_members{instance="a", cluster="C", liveness="down"}', values: 1x90}
      - {series: 'ferry_raft_leader{instance="a", cluster="C"}', values: 1x90}
    alert_rule_test:
      - alertname: FerryMemberLost
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, cluster: C, liveness: down}
            exp_annotations: {summary: "A member of cluster C is down."}
  - name: FerryMemberLost is quiet if this member is not the leader, which reports it
    interval: 1m
    input_series:
      - {series: 'ferry_gossip_members{instance="a", cluster="C", liveness="down"}', values: 1x90}
      - {series: 'ferry_raft_leader{instance="a", cluster="C"}', values: 0x90}
    alert_rule_test: [{alertname: FerryMemberLost, eval_time: 3m}]

  - name: FerryNoQuorum fires
    interval: 1m
    input_series:
      - {series: 'ferry_raft_quorum{instance="a", cluster="C"}', values: 0x90}
    alert_rule_test:
      - alertname: FerryNoQuorum
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, cluster: C}
            exp_annotations: {summary: "The full repositories of cluster C have no quorum, so shared definitions cannot change. Start them."}
  - name: FerryNoQuorum is quiet if an election has ended
    interval: 1m
    input_series:
      - {series: 'ferry_raft_quorum{instance="a", cluster="C"}', values: 0 0 1x90}
    alert_rule_test: [{alertname: FerryNoQuorum, eval_time: 3m}]

  - name: FerryInstanceLost fires
    interval: 1m
    input_series:
      - {series: 'ferry_replication_role{instance="a", replica="c", role="down"}', values: 1x90}
    alert_rule_test:
      - alertname: FerryInstanceLost
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, replica: c, role: down}
            exp_annotations: {summary: "Instance c is down, so its queue manager can survive one failure fewer."}
  - name: FerryInstanceLost is quiet if all instances are well
    interval: 1m
    input_series:
      - {series: 'ferry_replication_role{instance="a", replica="a", role="active"}', values: 1x90}
      - {series: 'ferry_replication_role{instance="a", replica="b", role="standby"}', values: 1x90}
    alert_rule_test: [{alertname: FerryInstanceLost, eval_time: 6m}]

  - name: FerryCacheOverdue fires
    interval: 1m
    input_series:
      - {series: 'ferry_cache_overdue_entries{instance="a", cluster="C"}', values: 1x90}
    alert_rule_test:
      - alertname: FerryCacheOverdue
        eval_time: 61m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, cluster: C}
            exp_annotations: {summary: "a routes by names that no full repository has confirmed."}
  - name: FerryCacheOverdue is quiet if a full repository has come back
    interval: 1m
    input_series:
      - {series: 'ferry_cache_overdue_entries{instance="a", cluster="C"}', values: 1x50 0x40}
    alert_rule_test: [{alertname: FerryCacheOverdue, eval_time: 61m}]

  - name: FerryCertificateExpiring fires
    interval: 1m
    input_series:
      - {series: 'ferry_certificate_expiry_timestamp_seconds{instance="a"}', values: 2505600x90}
    alert_rule_test:
      - alertname: FerryCertificateExpiring
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "The certificate of a, or an authority above it, expires within 30 days. ferry status says which."}
  - name: FerryCertificateExpiring is quiet if 31 days are left
    interval: 1m
    input_series:
      - {series: 'ferry_certificate_expiry_timestamp_seconds{instance="a"}', values: 2678400x90}
    alert_rule_test: [{alertname: FerryCertificateExpiring, eval_time: 1m}]

  - name: FerrySecurityWarning fires
    interval: 1m
    input_series:
      - {series: 'ferry_security_warnings{instance="a", subject="audit"}', values: 1x90}
    alert_rule_test:
      - alertname: FerrySecurityWarning
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, subject: audit}
            exp_annotations: {summary: "a has a problem with its audit. ferry status gives the cause and the cure."}
  - name: FerrySecurityWarning is quiet if there is no warning
    interval: 1m
    input_series:
      - {series: 'ferry_security_warnings{instance="a", subject="audit"}', values: 0x90}
    alert_rule_test: [{alertname: FerrySecurityWarning, eval_time: 6m}]

  - name: FerryRefusals fires
    interval: 1m
    input_series:
      - {series: 'ferry_refusals_total{instance="a"}', values: 0+120x90}
    alert_rule_test:
      - alertname: FerryRefusals
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a keeps refusing access. Its log says to whom, and why."}
  - name: FerryRefusals is quiet if refusals are rare
    interval: 1m
    input_series:
      - {series: 'ferry_refusals_total{instance="a"}', values: 0+5x90}
    alert_rule_test: [{alertname: FerryRefusals, eval_time: 20m}]
