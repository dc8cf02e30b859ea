# Fits synthetic data with lme4 and mgcv by maximum likelihood, for test_peers.py.
# Run it in this folder: Rscript record_peers.R
suppressMessages({library(lme4); library(mgcv)})
set.seed(1)
rows <- function(n) data.frame(
  x = round(runif(n, 20, 50), 2), z = round(rnorm(n), 2), w = round(runif(n, 1, 3), 2),
  a = sample(sprintf("a%d", 1:12), n, TRUE), b = sample(1:7, n, TRUE),
  kind = sample(c("low", "mid", "top"), n, TRUE), month = sample(1:12, n, TRUE))
d <- rows(240)
new <- rows(8)
new$x[1:2] <- c(17, 54)
effect <- function(g, sd) rnorm(nlevels(factor(g)), 0, sd)[factor(g)]
d$y <- with(d, round(effect(a, 1) + effect(b, 0.7) + effect(paste(a, b), 0.5) + effect(a, 0.6) * z +
  effect(a, 0.05) * x + effect(paste(a, kind), 0.6) + rnorm(240, 0, 0.6), 3))
d$v <- with(d, round(sin(x / 4) * (1 + (kind == "mid")) + w * cos(z) + sin(month / 2) +
  effect(a, 0.5) + rnorm(240, 0, 0.4), 3))
# In two dimensions mgcv's basis depends on the unit. This is the one that we take.
radius <- sqrt(mean((d$w - mean(d$w))^2 + (d$z - mean(d$z))^2))
with_factors <- function(d) transform(d, kind = factor(kind), a = factor(a), w2 = w / radius, z2 = z / radius)
d <- with_factors(d)
new <- with_factors(new)

mixed <- function(text) {
  # One optimiser alone can stop at a singular covariance that is no maximum.
  controls <- list(lmerControl("bobyqa", optCtrl = list(rhoend = 1e-9)),
                   lmerControl("nloptwrap", optCtrl = list(xtol_abs = 1e-10, ftol_abs = 1e-12, xtol_rel = 0)),
                   lmerControl("Nelder_Mead", optCtrl = list(FtolAbs = 1e-12, XtolRel = 1e-10, maxfun = 1e5)))
  fits <- lapply(controls, function(control)
    lmer(as.formula(text), transform(d, b = factor(b)), REML = FALSE, control = control))
  fit <- fits[[which.max(sapply(fits, logLik))]]
  unseen <- transform(new, a = replace(as.character(a), 1:2, "other"), b = factor(b))
  list(loglik = as.numeric(logLik(fit)), sigma = sigma(fit),
       spreads = head(as.data.frame(VarCorr(fit))$sdcor, -1),
       predicted = unname(predict(fit, unseen, allow.new.levels = TRUE)))
}
additive <- function(text) {
  ends <- regmatches(text, regexpr(", knots = c\\(0, 12\\)", text))
  knots <- if (length(ends)) list(month = c(0, 12))
  formula <- as.formula(sub(", knots = c(0, 12)", "", text, fixed = TRUE))
  control <- gam.control(newton = list(conv.tol = 1e-10))
  fit <- gam(formula, data = transform(d, grade = ordered(kind)), method = "ML", knots = knots, control = control)
  predicted <- predict(fit, transform(new, grade = ordered(kind, levels(d$kind))))
  list(loglik = -unname(fit$gcv.ubre), predicted = as.vector(predicted))
}
answers <- list(
  versions = sapply(c("lme4", "mgcv"), function(name) format(packageVersion(name)), simplify = FALSE),
  data = as.list(d), new = as.list(new),
  lme4 = sapply(c(
    "y ~ x + (1 | a)", "y ~ x + (1 | a) + (1 | b)", "y ~ x + (1 | a / b)", "y ~ (1 | a:b)",
    "y ~ z + (z | a)", "y ~ x + (1 + x | a)", "y ~ z + (0 + z | a)", "y ~ x + z + (1 + x + z || a)",
    "y ~ z + (1 | a) + (0 + z | a) + (1 | b)", "y ~ x + z + (1 + x + z | a)",
    "y ~ kind + (0 + kind | a)", "y ~ z + (1 + z | b)"), mixed, simplify = FALSE),
  mgcv = sapply(c(
    "v ~ s(x)", "v ~ s(x, k = 20) + s(z) + w", "v ~ s(x, m = 1)", "v ~ s(x, m = 3)",
    "v ~ s(x, bs = 'cr', k = 8)", "v ~ s(x, bs = 'ps')", "v ~ s(x, bs = 'ps', m = c(1, 3), k = 12)",
    "v ~ s(month, bs = 'cc', k = 6)", "v ~ s(month, bs = 'cc', k = 8, knots = c(0, 12))",
    "v ~ kind + s(x, by = kind)", "v ~ s(x, by = kind)", "v ~ kind + s(x) + s(x, by = grade)",
    "v ~ s(z, by = w)", "v ~ s(w2, z2)", "v ~ s(log(x)) + s(a, bs = 're')",
    "v ~ s(x) + s(a, z, bs = 're')"), additive, simplify = FALSE))
writeLines(jsonlite::toJSON(answers, digits = 9, auto_unbox = TRUE), "peer_answers.json")
