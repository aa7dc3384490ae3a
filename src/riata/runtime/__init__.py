"""How kernels are compiled and threads are shared. Nothing here knows about the Lasso."""
