"""The audit: how much each of the ten pitfalls of Arp et al. inflates one result."""
