"""Arp et al. on VulDeePecker: what a network learns from code gadgets."""
