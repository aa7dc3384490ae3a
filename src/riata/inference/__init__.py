"""How far a selection can be trusted: p-values, intervals, diagnostics and posteriors."""
