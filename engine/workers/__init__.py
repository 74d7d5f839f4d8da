"""Running fits, audits and studies in worker processes, here or on a cluster, through one protocol."""
