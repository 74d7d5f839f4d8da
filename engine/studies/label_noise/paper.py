"""What Arp et al. report in Appendix A."""

F1 = {"clean": 0.955, "noisy": 0.727, "cleansed": 0.933}  # by the state of the training labels
CLEANSING = {"flips found": 0.84, "others wrongly flagged": 0.002}
