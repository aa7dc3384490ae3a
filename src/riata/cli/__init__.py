"""The command line: `riata fit` and `riata predict`."""
