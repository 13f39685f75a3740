# Alert rules for Prometheus. They expect the scrape job to be named ferry, as in prometheus.yml.
groups:
  - name: ferry
    rules:
      - alert: FerryDown
        expr: up{job="ferry"} == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} does not answer. Its messages wait for it."}
      - alert: FerryDiskNearlyFull
        expr: ferry_journal_room_bytes < 1e9 or predict_linear(ferry_journal_room_bytes[30m], 4 * 3600) < 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} will soon refuse puts. Get messages, or free some space."}
      - alert: FerryDiskHung
        expr: ferry_journal_hung == 1
        labels: {severity: critical}
        annotations: {summary: "The disk of {{ $labels.instance }} completes no writes. Check the device, and whether it is frozen."}
      - alert: FerrySlowDisk
        expr: histogram_quantile(0.99, rate(ferry_journal_sync_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Syncs on {{ $labels.instance }} take over 100 ms, and every commit waits for one."}
      - alert: FerryQueueNearlyFull
        expr: ferry_queue_depth > 0.8 * ferry_queue_max_depth
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.queue }} on {{ $labels.instance }} is over 80% of its MAXDEPTH."}
      - alert: FerryQueueStalled
        expr: ferry_queue_oldest_age_seconds > 900 and rate(ferry_queue_gets_total[15m]) == 0
        labels: {severity: warning}
        annotations: {summary: "Nothing has left {{ $labels.queue }} on {{ $labels.instance }} for 15 minutes."}
      - alert: FerryDeadLetters
        expr: ferry_queue_depth > 0 and on (instance, queue) ferry_dead_letter_queue_info
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} has dead letters on {{ $labels.queue }}. See ferry dlq."}
      - alert: FerryChannelRetrying
        expr: ferry_channel_backlog > 0 and on (instance, channel) ferry_channel_state{state="RETRYING"}
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Messages on {{ $labels.instance }} wait for channel {{ $labels.channel }}, which is retrying. See ferry doctor."}
      - alert: FerryChannelStopped
        expr: ferry_channel_state{state="STOPPED"} == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Channel {{ $labels.channel }} on {{ $labels.instance }} is STOPPED, and stays so until START CHANNEL. See ferry doctor."}
      - alert: FerryChannelNotStarted
        expr: ferry_channel_backlog > 0 and on (instance, channel) ferry_channel_state{state="INACTIVE"}
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Messages on {{ $labels.instance }} wait for channel {{ $labels.channel }}, which nothing has started. See ferry doctor."}
      - alert: FerryChannelInDoubt
        expr: ferry_channel_in_doubt > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Channel {{ $labels.channel }} on {{ $labels.instance }} has messages in doubt until it reaches its partner. See ferry doctor."}
      - alert: FerryBranchInDoubt
        expr: ferry_prepared_branch_oldest_age_seconds > 300
        labels: {severity: critical}
        annotations: {summary: "An XA branch on {{ $labels.instance }} has waited over 5 minutes for its transaction manager. See ferry tx."}
      - alert: FerryCommitUnconfirmed
        expr: ferry_unconfirmed_decision_oldest_age_seconds > 300
        labels: {severity: critical}
        annotations: {summary: "A unit of work committed on {{ $labels.instance }} over 5 minutes ago, and not yet in every database. See ferry tx."}
      - alert: FerryReloadFailed
        expr: ferry_config_reload_failed == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The last reload on {{ $labels.instance }} failed. ferry status gives the cause."}
      - alert: FerryConfigDrift
        expr: ferry_config_drift > 0
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} differs from its configuration. ferry plan lists the differences."}
      - alert: FerryEventsDropped
        expr: increase(ferry_events_undelivered_total[10m]) > 0
        labels: {severity: warning}
        annotations: {summary: "A subscriber on {{ $labels.instance }} has missed events. Get the messages from its queue, or delete the subscription."}
      - alert: FerryMemberLost
        expr: ferry_gossip_members{liveness="down"} > 0 and on (instance, cluster) ferry_raft_leader == 1
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "A member of cluster {{ $labels.cluster }} is down."}
      - alert: FerryNoQuorum
        expr: ferry_raft_quorum == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "The full repositories of cluster {{ $labels.cluster }} have no quorum, so shared definitions cannot change. Start them."}
      - alert: FerryInstanceLost
        expr: ferry_replication_role{role!~"active|standby"} == 1
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Instance {{ $labels.replica }} is {{ $labels.role }}, so its queue manager can survive one failure fewer."}
      - alert: FerryCacheOverdue
        expr: ferry_cache_overdue_entries > 0
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} routes by names that no full repository has confirmed."}
      - alert: FerryCertificateExpiring
        expr: ferry_certificate_expiry_timestamp_seconds - time() < 30 * 86400
        labels: {severity: warning}
        annotations: {summary: "The certificate of {{ $labels.instance }}, or an authority above it, expires within 30 days. ferry status says which."}
      - alert: FerrySecurityWarning
        expr: ferry_security_warnings > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} has a problem with its {{ $labels.subject }}. ferry status gives the cause and the cure."}
      - alert: FerryRefusals
        expr: rate(ferry_refusals_total[5m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} keeps refusing access. Its log says to whom, and why."}
