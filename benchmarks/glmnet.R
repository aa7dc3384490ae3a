# Serves glmnet. The jobs and replies are those of worker.py, and the files those of problem.py.
suppressMessages(library(glmnet))
glmnet.control(fdev = 0, devmax = 1)

reply <- function(value) {
  cat(value, "\n", sep = "")
  flush(stdout())
}

load_problem <- function(folder) {
  read <- function(name) {
    file <- file.path(folder, name)
    readBin(file, "double", file.size(file) / 8)
  }
  problem <- jsonlite::fromJSON(file.path(folder, "problem.json"))
  X <- read("X")
  if (problem$sparse) {
    X <- sparseMatrix(read("X.indices"), p = read("X.indptr"), x = X, dims = problem$shape, index1 = FALSE)
  } else {
    dim(X) <- problem$shape
  }
  y <- drop(matrix(read("y"), nrow(X)))
  if (problem$family == "cox") y <- survival::Surv(y[, 1], y[, 2])
  if (problem$family == "gaussian" && is.matrix(y)) problem$family <- "mgaussian"
  offset <- read("offset")
  c(problem, list(X = X, y = y, alphas = read("alphas"), offset = if (length(offset)) offset, folds = read("folds")))
}

solve <- function(problem, tol, threads) {
  fit <- function(method, ...) {
    method(
      problem$X, problem$y, family = problem$family, offset = problem$offset,
      lambda = problem$alphas, alpha = problem$l1_ratio, standardize = FALSE,
      type.multinomial = if (problem$joint) "grouped" else "ungrouped", cox.ties = "efron",
      control = c(list(maxit = 1e9), if (!is.null(tol)) list(thresh = tol)), ...
    )
  }
  if (problem$task == "cv") fit(cv.glmnet, foldid = problem$folds + 1, parallel = threads > 1) else fit(glmnet)
}

save_answer <- function(fit, folder) {
  errors <- fit$cvm
  if (!is.null(errors)) fit <- fit$glmnet.fit
  coefs <- as(as(if (is.list(fit$beta)) do.call(rbind, fit$beta) else fit$beta, "generalMatrix"), "CsparseMatrix")
  arrays <- list(
    coefs = coefs@x, coefs.indices = coefs@i, coefs.indptr = coefs@p,
    intercepts = if (is.null(fit$a0)) numeric(ncol(coefs)) else fit$a0, errors = errors
  )
  for (name in names(arrays)) writeBin(as.double(arrays[[name]]), file.path(folder, name))
}

run <- function(job) {
  problem <- load_problem(job$folder)
  doMC::registerDoMC(job$threads)
  gc()  # touches the pages shared with the parent, so that copying them is not timed
  reply(Sys.getpid())
  times <- c()
  while (sum(times) < if (length(times) < 3) 1 else 0.05) {
    start <- Sys.time()
    fit <- solve(problem, job$tol, job$threads)
    times <- c(times, as.double(Sys.time() - start, units = "secs"))
    if (length(times) == 1) reply("ran")
  }
  save_answer(fit, job$folder)
  reply(min(times))
}

# R loads code and looks methods up on first use. Do that once, before any fork.
invisible(loadNamespace("doMC"))
for (X in list(diag(40), as(diag(40), "CsparseMatrix") + upper.tri(diag(40)))) {
  for (family in c("gaussian", "binomial")) cv.glmnet(X, rep(0:1, 20), family = family, lambda = 2:1)
}

jobs <- file("stdin", "r")
while (length(line <- readLines(jobs, 1))) {
  job <- jsonlite::fromJSON(line)
  outcome <- parallel::mccollect(parallel::mcparallel(run(job)))[[1]]
  if (inherits(outcome, "try-error")) message(outcome)
  reply("done")
}
