# Alerting rules for a scrape job named "seaspot". docs/service.md lists the metrics.
groups:
  - name: seaspot
    rules:
      - alert: SeaspotDown
        expr: up{job="seaspot"} == 0
        for: 30s
        annotations: {summary: "{{ $labels.instance }} does not answer, so its feeds may be unwatched"}
      - alert: SeaspotWatchStalled
        expr: seaspot_feed_heartbeat_age_seconds > 15
        annotations: {summary: "Nothing is known about {{ $labels.feed }}: its watch has stopped reporting"}
      - alert: SeaspotFeedNotSearched
        expr: seaspot_feed_state{state=~"silent|blind"} == 1
        for: 15s
        annotations: {summary: "{{ $labels.feed }} is {{ $labels.state }}"}
      - alert: SeaspotFeedNotConnected
        expr: seaspot_feed_state{state="connecting", feed!="<any feed>"} == 1
        for: 1m
        annotations: {summary: "{{ $labels.feed }} has never delivered a frame"}
      - alert: SeaspotFeedFailed
        expr: seaspot_feed_failed == 1
        annotations: {summary: "{{ $labels.feed }} has ended with a fault: correct it, and restart the watch"}
      - alert: SeaspotFeedLagging
        expr: seaspot_feed_lag_seconds > 10
        for: 1m
        annotations: {summary: "Alerts from {{ $labels.feed }} are {{ $value }} s late"}
      - alert: SeaspotFramesDropped
        expr: rate(seaspot_frames_dropped_total[2m]) > 0.25 * rate(seaspot_frames_analysed_total[2m])
        for: 1m
        annotations: {summary: "{{ $labels.feed }} loses over a fifth of the frames that are due"}
      - alert: SeaspotAlertsUndelivered
        expr: seaspot_alerts_undelivered > 0 and seaspot_alert_destination_up == 0
        annotations: {summary: "{{ $value }} contacts have not reached {{ $labels.destination }}"}
      - alert: SeaspotPeerUnreachable
        expr: seaspot_connection_up == 0
        for: 30s
        annotations: {summary: "{{ $labels.instance }} cannot reach {{ $labels.peer }}"}
      - alert: SeaspotClipsLost
        expr: increase(seaspot_uplink_clips_evicted_total[5m]) > 0
        annotations: {summary: "The uplink of {{ $labels.feed }} is out of disk, and is losing video"}
