# For `promtool test rules`. Most cases query ALERTS, so that the texts need no copy here.
rule_files: [../../deploy/helm/ktally/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: lost samples, summed over their causes
    interval: 1m
    input_series:
      - { series: 'ktally_samples_taken_total{instance="bad"}', values: 0+1000x40 }
      - { series: 'ktally_samples_lost_total{instance="bad",cause="ring_full"}', values: 0+8x40 }
      - { series: 'ktally_samples_lost_total{instance="bad",cause="map_full"}', values: 0+8x40 }
      - { series: 'ktally_samples_taken_total{instance="few"}', values: 0+1000x40 }
      - { series: 'ktally_samples_lost_total{instance="few",cause="ring_full"}', values: 0+8x40 }
      - { series: 'ktally_samples_taken_total{instance="once"}', values: 0+1000x40 }
      - { series: 'ktally_samples_lost_total{instance="once",cause="ring_full"}', values: 0x25 900x15 }
      - { series: 'ktally_samples_taken_total{instance="idle"}', values: 0x40 }
      - { series: 'ktally_samples_lost_total{instance="idle",cause="ring_full"}', values: 0x40 }
    alert_rule_test:
      - eval_time: 30m
        alertname: KtallySamplesLost
        exp_alerts:
          - exp_labels: { instance: bad, severity: warning }
            exp_annotations:
              summary: bad loses 1.6% of its samples.
              description: Raise memory_budget or the agent's share of CPU time, or lower sampling_frequency.

  - name: a backlog of either exporter that grows, but not one that shrinks
    interval: 1m
    input_series:
      - { series: 'ktally_push_backlog_profiles{instance="push"}', values: 0+4x30 }
      - { series: 'ktally_otlp_backlog_profiles{instance="push"}', values: 0x30 }
      - { series: 'ktally_otlp_backlog_profiles{instance="otlp"}', values: 0+1x30 }
      - { series: 'ktally_push_backlog_profiles{instance="recovering"}', values: 200-4x30 }
      - { series: 'ktally_push_backlog_profiles{instance="steady"}', values: 0x10 1x10 2x10 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="KtallySpoolGrowing",alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - { labels: '{instance="push"}', value: 1 }
          - { labels: '{instance="otlp"}', value: 1 }

  - name: windows that never arrive, but not those of an agent that only spools
    interval: 1m
    input_series:
      - { series: 'ktally_push_profiles_total{instance="fine",result="delivered"}', values: 0+4x20 }
      - { series: 'ktally_push_profiles_total{instance="late",result="expired"}', values: 0+4x20 }
      - { series: 'ktally_otlp_profiles_total{instance="refused",result="refused"}', values: 0x10 1x10 }
      - { series: 'ktally_spool_evicted_total{instance="full"}', values: 0+4x20 }
      - { series: 'ktally_push_backlog_profiles{instance="full"}', values: 300x20 }
      - { series: 'ktally_otlp_backlog_profiles{instance="full"}', values: 0x20 }
      - { series: 'ktally_spool_evicted_total{instance="spools"}', values: 0+4x20 }
      - { series: 'ktally_push_backlog_profiles{instance="spools"}', values: 0x20 }
      - { series: 'ktally_otlp_backlog_profiles{instance="spools"}', values: 0x20 }
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS)
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="KtallyWindowsLost",instance="late"}', value: 1 }
          - { labels: '{alertname="KtallyWindowsLost",instance="refused"}', value: 1 }
          - { labels: '{alertname="KtallyWindowsLost",instance="full"}', value: 1 }

  - name: failures that last, but not single ones
    interval: 1m
    input_series:
      - { series: 'ktally_rounds_total{instance="a",result="disk_full"}', values: 0+4x30 }
      - { series: 'ktally_server_restarts_total{instance="a",cause="died"}', values: 0+1x30 }
      - { series: 'ktally_kubernetes_up{instance="a"}', values: 0x30 }
      - { series: 'ktally_rounds_total{instance="b",result="no_consent"}', values: 0+4x30 }
      - { series: 'ktally_rounds_total{instance="b",result="capture_failed"}', values: 0x24 1x6 }
      - { series: 'ktally_server_restarts_total{instance="b",cause="died"}', values: 0x24 1x6 }
      - { series: 'ktally_kubernetes_up{instance="b"}', values: 1x24 0x6 }
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="KtallyRoundsFailing",instance="a"}', value: 1 }
          - { labels: '{alertname="KtallyServerRestarting",instance="a"}', value: 1 }
          - { labels: '{alertname="KtallyPodsUnwatched",instance="a"}', value: 1 }
