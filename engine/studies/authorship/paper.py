"""Figures 6 and 7 of Arp et al. (2022), read off the authors' vector graphics."""

from baserate.engine.studies.authorship.boxes import Box

# The number of authors in each similarity bin of width 5%.
SIMILARITY = (0, 1, 17, 36, 33, 29, 16, 9, 8, 14, 14, 3, 9, 4, 7, 2, 2, 0, 0, 0)
ACCURACY = {
    ("abuhamad", "Tb"): Box(0.926, 0.926, 0.931, 0.944, 0.951, (0.887, 0.971)),
    ("abuhamad", "T1"): Box(0.402, 0.434, 0.463, 0.491, 0.574, ()),
    ("abuhamad", "T2"): Box(0.794, 0.843, 0.885, 0.897, 0.926, ()),
    ("caliskan", "Tb"): Box(0.873, 0.885, 0.907, 0.913, 0.936, ()),
    ("caliskan", "T1"): Box(0.373, 0.396, 0.414, 0.44, 0.451, (0.52,)),
    ("caliskan", "T2"): Box(0.794, 0.816, 0.821, 0.838, 0.868, ()),
}
