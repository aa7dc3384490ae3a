# Writes conversions.json: what glmnet gives, on made-up data, for the calls that
# docs/from-glmnet.md translates and the glmnet_*.json files leave out.
library(glmnet)
glmnet.control(fdev = 0, devmax = 1)
set.seed(1)
n <- 60
X <- round(matrix(rnorm(n * 4), n) %*% diag(c(1, 2, 0.5, 1)), 2)
y <- round(drop(X %*% c(3, -1, 2, 0)) + 3 * rnorm(n), 2)
Y <- cbind(y, round(X[, 1] + rnorm(n), 2))
label <- as.numeric(y > 0)
lifetime <- cbind(time = round(rexp(n, exp(X[, 1])), 4) + 0.01, status = rbinom(n, 1, 0.8))
foldid <- rep(1:3, 20)
lambda <- c(0.2, 0.05)

path <- function(...) glmnet(X, ..., lambda = lambda, control = list(thresh = 1e-20))
slopes <- function(beta) t(as.matrix(beta))
cvm <- function(...) {
  cv.glmnet(X, ..., lambda = lambda, foldid = foldid, control = list(thresh = 1e-20))$cvm
}
logistic <- path(label, family = "binomial")
found <- list(
  source = paste("glmnet", packageVersion("glmnet")),
  X = X, y = y, Y = Y, label = label, lifetime = lifetime, foldid = foldid, lambda = lambda,
  unstandardised_net = slopes(path(y, alpha = 0.3, standardize = FALSE)$beta),
  mgaussian_net = do.call(cbind, lapply(path(Y, alpha = 0.3, family = "mgaussian")$beta, slopes)),
  excluded = slopes(path(y, exclude = 2)$beta),
  df = logistic$df, dev.ratio = logistic$dev.ratio,
  link = predict(logistic, X[1:5, ]),
  response = predict(logistic, X[1:5, ], type = "response"),
  class = apply(predict(logistic, X[1:5, ], type = "class"), 2, as.numeric),
  cv_mae = cvm(y, type.measure = "mae"),
  cv_class = cvm(label, family = "binomial", type.measure = "class"),
  cv_auc = cvm(label, family = "binomial", type.measure = "auc"),
  cv_C = cvm(lifetime, family = "cox", cox.ties = "breslow", type.measure = "C")
)
jsonlite::write_json(found, "conversions.json", digits = 10, auto_unbox = TRUE)
