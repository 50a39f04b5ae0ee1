# Writes the files beside this one, which no Python package can write. The data are made up.
library(haven)
d <- tibble::tibble(
  y = ordered(c("low", "high", "mid", "low", NA, "mid"), levels = c("low", "mid", "high")),
  x = c(.5, 1.5, NA, 2, 3, 4.25),
  k = c(1L, NA, 3L, 4L, 5L, 6L),
  b = c(TRUE, NA, FALSE, TRUE, TRUE, FALSE),
  s = c("NA", NA, "é", "b", "b", "c"),
  day = as.Date("2020-01-05") + c(0:4, NA),
  at = as.POSIXct("2020-01-05 10:30", tz = "UTC") + 0:5,
  z = scale(1:6),
  id = bit64::as.integer64(c("100000000000000001", "100000000000000002", NA, "3", "3", "4")),
  often = labelled_spss(
    c(1, 2, 3, 8, 9, NA),
    c(Never = 1, Sometimes = 2, Always = 3, "Don't know" = 8, Refused = 9),
    na_values = 9
  )
)
saveRDS(d, "columns.rds")
write_sas(d[c("x", "day", "at", "s")], "columns.sas7bdat")

# A workspace as people save it: a data frame among functions and models.
answers <- data.frame(y = c(0, 1, 0, 1, 1, 0), x = c(1, 2, 3, 4, 5, 7))
answers$trust <- structure(
  c(1, 2, 3, 5, 4, 5),
  labels = c(None = 1, Full = 4, "Don't know" = 5), label = "Trust in others"
)
answers$sex <- structure(
  c("f", "m", "f", "x", "m", "f"),
  labels = c(Female = "f", Male = "m", Refused = "x"),
  class = c("haven_labelled", "vctrs_vctr", "character")
)
double <- function(value) 2 * value
model <- glm(y ~ x, binomial, answers)
line <- lm(x ~ y, answers)
formula <- y ~ x
bytes <- as.raw(1:3)
compiled <- compiler::cmpfun(eval(bquote(function(x) .(double)(x))))
save(double, model, bytes, compiled, answers, line, formula, file = "workspace.RData")
