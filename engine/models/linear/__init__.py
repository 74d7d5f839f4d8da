"""Linear models, their solvers, and the kernel SVM that is built on them."""
