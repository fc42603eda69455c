# Alerts for Prometheus. List this file under rule_files, or set monitoring.alerts in the chart.
groups:
  - name: ktally
    rules:
      - alert: KtallySamplesLost
        expr: |
          sum without (cause) (rate(ktally_samples_lost_total[10m]))
            / rate(ktally_samples_taken_total[10m]) > 0.01
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} loses {{ $value | humanizePercentage }} of its samples."
          description: Raise memory_budget or the agent's share of CPU time, or lower sampling_frequency.

      # An agent that only spools has no backlog, so its full spool is no alarm.
      - alert: KtallySpoolGrowing
        expr: |
          (ktally_push_backlog_profiles >= 4 and delta(ktally_push_backlog_profiles[10m]) > 0)
            or (ktally_otlp_backlog_profiles >= 4 and delta(ktally_otlp_backlog_profiles[10m]) > 0)
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has {{ $value }} windows to send, and falls further behind."
          description: The server is unreachable, slow or over a limit. The agent's log has its answer.

      - alert: KtallyWindowsLost
        expr: |
          sum without (result) (increase(ktally_push_profiles_total{result!="delivered"}[30m])) > 0
            or sum without (result) (increase(ktally_otlp_profiles_total{result!="delivered"}[30m])) > 0
            or (increase(ktally_spool_evicted_total[30m]) > 0
              and ktally_push_backlog_profiles + ktally_otlp_backlog_profiles >= 4)
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has given up on windows that its server did not take."
          description: They were refused, grew too old, or made way for newer ones. The agent's log says which.

      - alert: KtallyRoundsFailing
        expr: |
          sum without (result) (
            increase(ktally_rounds_total{result=~"capture_failed|disk_full|write_failed"}[10m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot sample, or cannot write its windows."
          description: The agent's log has the cause.

      - alert: KtallyServerRestarting
        expr: sum without (cause) (increase(ktally_server_restarts_total[1h])) > 5
        labels: { severity: warning }
        annotations:
          summary: "The binary server of {{ $labels.instance }} keeps failing."
          description: The agent's log names the files. If the cause is out_of_memory, raise server_memory_limit.

      - alert: KtallyPodsUnwatched
        expr: ktally_kubernetes_up == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot watch its node's pods."
          description: New pods get no workload, and are sampled even if they have opted out.
