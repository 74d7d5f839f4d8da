"""Arp et al. on Kitsune: counting packets does as well as an ensemble of autoencoders."""
