"""Files and data frames to designs, and fitted models to files."""
