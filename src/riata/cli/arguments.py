"""The commands and their flags. Imports nothing slow, so that --help answers at once."""

import difflib
import shlex
from argparse import ArgumentParser, BooleanOptionalAction, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from functools import partial
from typing import Any, NoReturn

from riata import __version__
from riata.cli import values

_EXAMPLES = """examples:
  riata fit houses.csv --target SalePrice --report report.html --model model.json
  riata predict model.json new-houses.csv --out predictions.csv"""
_FIT_EXAMPLES = """examples:
  riata fit houses.csv --target SalePrice --report report.html --model model.json
  riata fit customers.xlsx --target churned --drop name,phone --test-share 0.2
  riata fit policies.csv --target claims --exposure years
  riata fit trial.csv --target days,relapsed --family cox --keep age,sex
  riata fit economy.csv --target output --time month --horizon 1 --changes
  riata fit study.bed --phenotypes people.tsv --target height --covariates age,sex --scores s.tsv
  riata fit genes.parquet --target tumour --n-features 10 --json
  riata fit patients.csv --target pressure --relax --stability --intervals

COLUMNS is a list such as a,b,c. Names match whatever their case."""
_PREDICT_EXAMPLES = """examples:
  riata predict model.json new-houses.csv --copy id --out predictions.csv
  riata predict forecast.json economy.csv --future
  riata predict relapse.json patients.csv --times 365,730"""

_LIST: dict[str, Any] = {"action": "append", "default": [], "metavar": "COLUMNS"}


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}. See {self.prog} --help.")


def parse(argv: Sequence[str]) -> Namespace:
    style: dict[str, Any] = {"formatter_class": RawDescriptionHelpFormatter, "allow_abbrev": False}
    about = "Find the columns of a table that predict a target, with the Lasso and its family."
    parser = _Parser("riata", description=about, epilog=_EXAMPLES, **style)
    parser.add_argument("--version", action="version", version=f"riata {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, job, usage, examples, sections in (
        (
            "fit",
            "choose a model by cross-validation, and print it",
            "DATA --target COLUMN",
            _FIT_EXAMPLES,
            (
                _fit_basics,
                _columns,
                _time,
                _genotypes,
                _model,
                _validation,
                _trust,
                _reading,
                _solver,
            ),
        ),
        (
            "predict",
            "apply a saved model to new rows, and write CSV",
            "MODEL DATA",
            _PREDICT_EXAMPLES,
            (_predict_basics, _people, _reading),
        ),
    ):
        command = commands.add_parser(
            name,
            help=job,
            description=f"{job[0].upper()}{job[1:]}.\n\n{examples}",
            usage=f"riata {name} {usage} [options]",
            **style,
        )
        for add_section in sections:
            add_section(command)
    args, unknown = parser.parse_known_args(argv or ["--help"])
    if unknown:
        command = commands.choices[args.command]
        near = difflib.get_close_matches(unknown[0], command._option_string_actions, 1, 0.7)
        hint = f". Did you mean {near[0]}" if near else ""
        if not unknown[0].startswith("-"):
            hint = ". Put commas between names, and quotes around a name with a space"
        raise ValueError(
            f"{unknown[0]!r} is not an option of {command.prog}{hint}{'.?'[len(near)]}"
        )
    args.command_line = shlex.join(["riata", *argv])
    return args


def _fit_basics(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help="CSV, Excel, Parquet, svmlight, npy, npz or bed; - is stdin")
    add("--target", **_LIST, help="what to predict; text means classes; for cox, TIME,EVENT")
    add(
        "--family",
        choices=("gaussian", "binomial", "multinomial", "poisson", "cox"),
        metavar="NAME",
        help="gaussian, binomial, multinomial, poisson or cox (default: by the target)",
    )
    add("--model", metavar="FILE", help="save the model as JSON, for riata predict")
    add("--report", metavar="FILE", help="write a self-contained HTML report")
    add("--json", action="store_true", help="print one JSON object instead of the summary")
    add("--top", type=values.whole(0), default=20, metavar="N", help="effects to print (20)")


def _predict_basics(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a file from riata fit --model, or from Fit.save")
    add("data", metavar="DATA", help="rows with the columns that the model uses; - is stdin")
    add("--out", metavar="FILE", help="where to write (default: standard output)")
    add("--copy", **_LIST, help="columns to repeat beside the predictions, such as an id")
    add("--link", action="store_true", help="give the linear predictor, such as the log odds")
    add("--future", action="store_true", help="forecasts: only those past the end of the data")
    add("--times", type=values.numbers, metavar="T,...", help="cox: add the survival at each")
    add("--offset", metavar="COLUMN", help="the offset, if not in the column it was fitted with")
    add("--exposure", metavar="COLUMN", help="the same for the exposure")


def _columns(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("columns").add_argument
    add("--drop", **_LIST, help="leave out")
    add("--keep", "--covariates", **_LIST, help="always keep in the model, unpenalised")
    add("--categorical", **_LIST, help="read as categories, whatever they look like")
    add("--numeric", **_LIST, help="read as numbers")
    one = partial(add, metavar="COLUMN")
    one("--weight", help="each row's weight")
    one("--offset", help="added to the linear predictor as it is")
    one("--exposure", help="time or size at risk, whose log is the offset; implies poisson")
    one("--group", help="rows that share it stay in one fold; with --time, they are a series")


def _time(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("time series").add_argument
    add("--time", metavar="COLUMN", help="order the rows, fold forwards, and carry gaps forward")
    add("--horizon", type=values.whole(1), metavar="H", help="forecast the target H rows ahead")
    add("--changes", action="store_true", help="forecast its change, from the columns' changes")


def _people(parser: ArgumentParser) -> Any:
    add = parser.add_argument_group("genotypes (where DATA is a PLINK .bed file)").add_argument
    add("--phenotypes", metavar="FILE", help="a table of the people's targets and covariates")
    add("--id", metavar="COLUMN", help="its column of ids (default: IID, with FID if it has one)")
    return add


def _genotypes(parser: ArgumentParser) -> None:
    add = _people(parser)
    add("--scores", metavar="FILE", help="write the variants' effects, for plink --score")


def _model(parser: ArgumentParser) -> None:
    section = parser.add_argument_group("model")
    add, size = section.add_argument, section.add_mutually_exclusive_group().add_argument
    size("--alpha", type=values.amount, metavar="A", help="use this penalty (default: choose it)")
    size("--budget", type=values.amount, metavar="T", help="limit the sum of the effects' sizes")
    size("--n-features", type=values.whole(0), metavar="K", help="select exactly K features")
    size("--alphas", type=values.grid, metavar="N|A,...", help="penalties to try (100)")
    add("--max-features", type=values.whole(0), metavar="K", help="select at most K features")
    add(
        "--l1-ratio", type=values.numbers, metavar="R,...", help="1 is Lasso, 0 ridge; a list tunes"
    )
    optional = partial(add, nargs="?", const=True)
    optional(
        "--relax",
        type=values.numbers,
        metavar="S,...",
        help="blend with the unpenalised refit, and tune its share; 1 is the refit alone",
    )
    optional(
        "--adaptive",
        type=values.amount,
        metavar="POWER",
        help="penalise less what a pilot fit finds large (power 1)",
    )
    add("--no-standardize", dest="standardize", action="store_false", help="penalise raw units")
    add("--no-intercept", dest="fit_intercept", action="store_false", help="fit no intercept")
    each = partial(add, action="append", default=[])
    each("--penalty-factor", type=values.factor, metavar="COLUMN=F", help="scale its penalty")
    each(
        "--bounds",
        type=values.bounds,
        metavar="[COLUMN=]LOW:HIGH",
        help="limit a coefficient, or all; 0: means none is negative",
    )
    add("--whole-columns", action="store_true", help="a text column's levels enter together")
    add("--feature-group", **_LIST, help="these enter together; repeat for another group")
    add("--joint", action=BooleanOptionalAction, help="select for all targets or classes at once")
    add("--ties", choices=("efron", "breslow"), help="cox: how to treat tied times (efron)")


def _validation(parser: ArgumentParser) -> None:
    section = parser.add_argument_group("validation")
    add = section.add_argument
    folds = section.add_mutually_exclusive_group().add_argument
    folds("--cv", "--folds", type=values.whole(2), default=10, metavar="K", help="folds (10)")
    folds("--fold-column", metavar="COLUMN", help="each row's fold")
    add("--measure", metavar="NAME", help="mse, mae, deviance, misclassification, auc, concordance")
    add("--rule", choices=("auto", "min", "1se", "paired"), help="how alpha is chosen (auto)")
    test = section.add_mutually_exclusive_group().add_argument
    test("--test", metavar="FILE", help="also score the model on this file")
    test("--test-share", type=values.share, metavar="S", help="set this share aside as a test")
    add("--random-state", "--seed", type=values.whole(0), default=0, metavar="N", help="seed (0)")


def _trust(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("how far to trust the selection").add_argument
    optional = partial(add, nargs="?")
    optional(
        "--stability",
        const=1.0,
        type=values.positive,
        metavar="FALSE",
        help="find features that survive resampling, expecting at most so many false (1)",
    )
    optional(
        "--intervals",
        const="split",
        choices=("split", "repeated", "debiased"),
        metavar="METHOD",
        help="p-values and confidence intervals: split (the default), repeated or debiased",
    )
    optional(
        "--posterior",
        const="horseshoe",
        choices=("horseshoe", "laplace", "spike_slab"),
        metavar="PRIOR",
        help="credible intervals: horseshoe (the default), laplace or spike_slab",
    )
    add("--draws", type=values.whole(8), default=1000, metavar="N", help="in each chain (1000)")
    add("--level", type=values.share, default=0.95, metavar="L", help="of the intervals (0.95)")
    add(
        "--adjust",
        choices=("holm", "bh", "by"),
        default="holm",
        help="of p-values, for the number of tests (holm)",
    )
    add("--diagnose", action="store_true", help="look for near-twins and a fragile selection")


def _reading(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("reading (by default, found from the file)").add_argument
    add("--separator", metavar="CHARACTER", help="between values; also tab or space")
    add("--decimal", metavar="MARK", help=". or ,")
    add("--encoding", metavar="NAME", help="such as cp1250")
    add("--sheet", metavar="NAME", help="of a workbook")
    add("--header", type=values.whole(0), metavar="LINE", help="where the names are; 0 for none")
    add("--footer", type=values.whole(0), metavar="ROWS", help="last rows that are not data")
    add(
        "--missing-values",
        action="append",
        default=[],
        metavar="WORDS",
        help="more that mean a gap",
    )
    add("--date-order", choices=("dmy", "mdy", "ymd"), help="for dates such as 01/02/03")


def _solver(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("solver").add_argument
    add("--solver", metavar="NAME", help="the algorithm (auto)")
    add("--tol", type=values.amount, metavar="T", help="bound on the relative duality gap")
    add("--max-iter", type=values.whole(1), metavar="N", help="cap on the work at one alpha")
    add("--n-jobs", type=int, metavar="N", help="threads (default: all cores)")
