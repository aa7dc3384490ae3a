# glmnet's relaxed cross-validation of a dense problem from problem.py, at its default accuracy.
# Prints its CPU seconds, and writes the held-out errors, from the Lasso's to the plain refit's.
suppressMessages(library(glmnet))
glmnet.control(fdev = 0, devmax = 1)
folder <- commandArgs(TRUE)[1]
read <- function(name) {
  file <- file.path(folder, name)
  readBin(file, "double", file.size(file) / 8)
}
problem <- jsonlite::fromJSON(file.path(folder, "problem.json"))
X <- matrix(read("X"), problem$shape[1])
y <- drop(matrix(read("y"), nrow(X)))
if (problem$family == "cox") y <- survival::Surv(y[, 1], y[, 2])
run <- function(alphas) {
  suppressWarnings(cv.glmnet(
    X, y, family = problem$family, lambda = alphas, foldid = read("folds") + 1, relax = TRUE,
    standardize = FALSE, cox.ties = "efron"
  ))
}
invisible(run(read("alphas")[1:5]))  # R loads code and looks methods up on first use
seconds <- sum(system.time(fit <- run(read("alphas")))[1:2])
writeBin(sapply(rev(fit$relaxed$statlist), function(curve) min(curve$cvm)), file.path(folder, "errors"))
cat(seconds)
