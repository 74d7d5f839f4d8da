import os

# Limit how long OpenMP threads busy-wait. With the default, LightGBM is twenty times slower on a busy server;
# with no busy-waiting at all, small fits are four times slower on an idle one.
os.environ.setdefault("GOMP_SPINCOUNT", "1000")
