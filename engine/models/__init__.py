import os

# OpenMP's threads spin while they wait. On a busy server that made LightGBM twenty times slower.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
