# Loaded into each R session of the suite.

# Attaches a source's first package, from whichever library holds the right build.
# Returns the versions, or NULL if something is missing.
attach_source <- function(packages, build) {
  right <- function(lib) {
    path <- file.path(lib, packages[1])
    dir.exists(path) && eval(str2lang(build), list(
      version = packageVersion(packages[1], lib),
      exports = parseNamespaceFile(packages[1], lib)$exports
    ))
  }
  lib <- Find(right, .libPaths())
  if (is.null(lib) || length(find.package(packages, quiet = TRUE)) < length(packages)) {
    return(NULL)
  }
  library(packages[1], lib.loc = c(lib, .libPaths()), character.only = TRUE)
  versions <- vapply(setdiff(packages, "splines"), function(name) {
    about <- read.dcf(file.path(find.package(name), "DESCRIPTION"), c("Version", "RemoteSha"))
    commit <- if (!is.na(about[2])) sprintf(" (commit %.7s)", about[2])
    paste0(name, " ", about[1], commit)
  }, "")
  paste(c(versions, paste("R", getRversion())), collapse = ", ")
}

# Reduces a value to lists, vectors and matrices. A list with a `.type` stands for an object.
plain <- function(x) {
  if (inherits(x, "fm_mesh_2d")) {
    list(.type = "mesh", loc = x$loc[, 1:2], tv = x$graph$tv - 1L)
  } else if (inherits(x, "Matrix")) {
    x <- as.matrix(x)
    at <- which(x != 0)
    list(.type = "sparse", shape = dim(x), at = at - 1L, x = x[at])
  } else if (is.data.frame(x)) {
    list(.type = "frame", columns = lapply(x, plain))
  } else if (is.factor(x)) {
    list(.type = "factor", values = as.character(x), levels = levels(x), ordered = is.ordered(x))
  } else if (is.list(x)) {
    lapply(x, plain)
  } else {
    x
  }
}

run_code <- function(code, env, seed) {
  # ngme2 looks for the variables of a formula on the search path.
  attach(as.list(parent.env(env)), name = "inputs", warn.conflicts = FALSE)
  on.exit(detach("inputs"))
  set.seed(seed)
  start <- proc.time()
  tryCatch(
    list(
      value = plain(suppressWarnings(eval(parse(text = code), env))),
      cpu_s = round(sum((proc.time() - start)[-3]), 2)
    ),
    error = function(e) list(error = conditionMessage(e))
  )
}

exported <- function(package) {
  methods <- getNamespaceInfo(package, "S3methods")
  sort(c(getNamespaceExports(package), paste(methods[, 1], methods[, 2], sep = ".")),
    method = "radix"
  )
}

# The estimates of an ngme2 fit with one latent term, on the natural scale: the fixed effects, the
# operator, its noise, the measurement noise.
estimates <- function(fit, labels) {
  part <- fit$replicates[[1]]
  term <- part$models[[1]]
  noise <- function(x) {
    skewed <- x$noise_type[1] != "normal"
    c(if (skewed) x$theta_mu, exp(x$theta_sigma), if (skewed) exp(x$theta_nu),
      if (isTRUE(x$corr_measurement)) x$rho)
  }
  latent <- if (term$model == "re") {
    covariance <- solve(crossprod(as.matrix(term$operator$K)))
    covariance[lower.tri(covariance, diag = TRUE)]
  } else {
    theta <- term$operator$theta_K
    c(vapply(seq_along(theta), function(i) c(term$operator$param_trans)[[i]](theta[i]), 0),
      noise(term$noise))
  }
  values <- c(part$feff, latent, noise(part$noise))
  labels <- strsplit(labels, "[[:space:]]+")[[1]]
  stopifnot(length(values) == length(labels))
  setNames(as.list(values), labels)
}
