import os

# OpenMP's threads spin long while they wait, which on a busy server made LightGBM twenty times slower.
# Not spinning at all made small fits four times slower on an idle one.
os.environ.setdefault("GOMP_SPINCOUNT", "1000")
