"""Files and data frames to designs; the model file."""
