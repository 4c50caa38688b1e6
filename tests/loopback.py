"""Settings for a `LocalCluster`. Even with no dashboard, a scheduler would claim port 8787."""

LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
}
