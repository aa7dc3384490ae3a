"""The path driver, screening, the certificate, and the solvers of a working set."""
