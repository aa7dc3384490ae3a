"""Riata raced against glmnet, adelie, scikit-learn, celer and skglm: `python -m benchmarks`."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WORK = ROOT / "benchmarks" / ".work"  # environments, saved results and scratch files
