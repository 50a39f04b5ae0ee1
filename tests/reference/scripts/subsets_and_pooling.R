# Writes inference/nhanes_subsets.json and inference/imputed_d1.json. Run it in tests/reference.
suppressMessages({library(survey); library(mice); library(jsonlite)})
save_as <- function(name, value) {
  write_json(value, file.path("inference", name), digits = 10, auto_unbox = TRUE, pretty = TRUE)
}

nhanes <- read.csv("data/nhanes.csv")
whole <- svydesign(~SDMVPSU, strata = ~SDMVSTRA, weights = ~WTMEC2YR, nest = TRUE, data = nhanes)
subsets <- c(
  "RIAGENDR > 0",
  "race == 1",
  "SDMVSTRA < 80",
  "(SDMVSTRA < 84) & ((SDMVPSU == 1) | (SDMVSTRA > 77))"
)
save_as("nhanes_subsets.json", lapply(subsets, function(rule) {
  part <- whole[with(nhanes, eval(parse(text = rule)) & !is.na(HI_CHOL)), ]
  model <- svyglm(HI_CHOL ~ agecat + RIAGENDR, part, family = quasibinomial, epsilon = 1e-12)
  smaller <- svyglm(HI_CHOL ~ agecat, part, family = quasibinomial, epsilon = 1e-12)
  share <- svymean(~HI_CHOL, part)
  list(
    subset = rule, df = degf(part), estimate = unname(coef(model)), se = unname(SE(model)),
    share = unname(coef(share)), share_se = c(SE(share)),
    predictive_means = local({
      means <- svypredmeans(smaller, ~factor(RIAGENDR))
      list(estimate = unname(coef(means))[order(names(coef(means)))],
           se = unname(SE(means))[order(names(coef(means)))])
    })
  )
}))

imputed <- read.csv("data/imputed.csv")
sets <- split(imputed, imputed$.imp)
sets <- sets[names(sets) != "0"]
fits <- function(formula) as.mira(lapply(sets, function(one) glm(formula, binomial, one)))
full <- "pass ~ x * w + I(x^2)"
save_as("imputed_d1.json", lapply(c("pass ~ 1", "pass ~ x + w"), function(smaller) {
  test <- D1(fits(as.formula(full)), fits(as.formula(smaller)))$result
  list(full = full, smaller = smaller, f_value = test[1], df = test[2], df_denominator = test[3],
       p_value = test[4])
}))
