"""Whether the audit's verdict separates sound experiments from inflated ones, on simulated data of known truth."""
