# Stability selection by stabs with glmnet. Prints the least CPU seconds of three runs.
suppressMessages({library(stabs); library(glmnet)})
arguments <- commandArgs(TRUE)
data <- as.matrix(read.table(arguments[1]))
seconds <- replicate(3, sum(system.time(suppressWarnings(stabsel(
  data[, -1], data[, 1], fitfun = glmnet.lasso, q = as.integer(arguments[2]), PFER = 1, B = 50,
  papply = lapply
)))[1:2]))
cat(min(seconds))
