"""Each cluster's influence on the estimates, from which sandwich covariances are made."""

from functools import partial

import numpy as np

from latentscale.arrays import Floats, Ints
from latentscale.errors import ModelError
from latentscale.estimators.clusters import Clusters
from latentscale.estimators.integrators import integrator_for
from latentscale.estimators.linear import LinearModel
from latentscale.estimators.newton import exact_hessian, invert_information
from latentscale.estimators.ordinal_likelihood import Quadrature
from latentscale.estimators.pairwise import in_pairs
from latentscale.estimators.problem import Problem, cluster_weights
from latentscale.estimators.results import Estimate, Record, linear_predictor
from latentscale.estimators.several_factors.by_row import ByRow, as_evaluation, scores_within
from latentscale.estimators.several_factors.laplace import SparseLaplace
from latentscale.estimators.several_factors.nested import NestedQuadrature
from latentscale.estimators.several_factors.propagation import Propagation
from latentscale.estimators.several_factors.weighted import system_for
from latentscale.estimators.standard_form import StandardForm


def cluster_scores(problem: Problem, fitted: Estimate, codes: Ints) -> Floats:
    """Each cluster's influence on `fitted.vector`: the sandwich covariance is scores.T @ scores.

    For a linear fit or one by ML. Each cluster of its factors must lie within one of those of
    `codes` (n,).
    """
    if problem.pair_weights is not None:
        _owners(problem, codes)
        pairs, rows = in_pairs(problem)
        return cluster_scores(pairs, fitted, codes[rows])
    if problem.is_linear:
        if problem.scale is not None:
            raise ModelError(
                "A linear model with scale= has no robust errors. Leave out one of them."
            )
        _owners(problem, codes)
        # The score is X' inverse(V) (y - X b), and inverse(V) takes the predicted effects off.
        if problem.is_sampled and problem.factors:
            return _of_weighted_linear(problem, fitted, codes)
        residuals = problem.y - linear_predictor(problem, fitted, fitted.modes)
        pull = problem.overall_weights * residuals / fitted.residual_variance
        scores = Clusters(codes).sum(problem.x * pull[:, None])
        return scores @ fitted.vcov[fitted.layout.coefficients]
    if fitted.record.method != "ml":
        raise ModelError("Cluster scores of a binary or ordinal model need a fit by ML.")
    form, points = StandardForm(problem), fitted.record.points or 1
    owners = _owners(problem, codes)
    phi, own, roots = _as_fitted(form, fitted), form.layout.random, fitted.layout.random
    if fitted.record.by_propagation or (len(form.z) > 1 and points == 1):
        whole = (
            SparseLaplace(form).by_row
            if points == 1
            else partial(Propagation(form).by_row, share=0.0)
        )
        parts = whole(phi)
        assert parts is not None
        scores = scores_within(form, phi, parts, codes)
        # The correction to expectation propagation is shared out by the clusters' sizes.
        scores -= np.outer(np.bincount(codes, form.shares), scores.sum(axis=0))
    else:
        rule = integrator_for(form, codes=codes)
        assert isinstance(rule, Quadrature | NestedQuadrature)
        scores = np.concatenate([part.scores for part in rule.parts(phi, points)])
        if owners:  # the scores are those of the outermost clusters
            scores = Clusters(min(owners, key=len)).sum(scores)
    fixed = np.linalg.solve(form.fixed_map, fitted.vcov[form.layout.fixed])
    random = np.linalg.lstsq(form.vector_map[roots, own], fitted.vcov[roots], rcond=0.0)[0]
    return scores @ np.vstack([fixed, random])  # the covariance of phi with the vector


def _as_fitted(form: StandardForm, fitted: Estimate) -> Floats:
    """phi with the signs of the fit's own roots, which `locate` may turn."""
    phi, own, roots = form.locate(fitted), form.layout.random, fitted.layout.random
    phi[own] = np.linalg.lstsq(form.vector_map[roots, own], fitted.vector[roots], rcond=0.0)[0]
    return phi


def _of_weighted_linear(problem: Problem, fitted: Estimate, codes: Ints) -> Floats:
    """A linear ML fit's influences, on its roots too, by the parameters of its `surface`."""
    model, sd = LinearModel(problem), fitted.residual_variance**0.5
    form, surface = model.form, model.surface(fitted, reml=False)
    phi, own, weights = _as_fitted(form, fitted) / sd, form.layout.random, problem.overall_weights
    system = system_for(problem.factors).of(form)
    residuals = (problem.y - linear_predictor(problem, fitted)) / sd
    system.set_roots(form.roots(phi))
    system.factorise(weights)
    v, (leverages, spread) = system.solve(system.collect(weights * residuals)), system.leverages()
    residuals = residuals - system.design @ v
    by_loading = weights[:, None] * (residuals[:, None] * v[system.columns] - spread)
    copies = zip(problem.factors, cluster_weights(problem.factors), strict=True)
    by_loading /= np.sqrt(np.column_stack([w[f.codes] for f, w in copies for _ in f.z.T]))
    by_root = scores_within(form, phi, ByRow(0.0, np.zeros((2, len(weights))), by_loading), codes)
    by_sd = np.bincount(codes, weights * (residuals**2 + leverages - 1))
    hessian = exact_hessian(surface.evaluate, np.append(phi[own], 0.0)).hessian
    assert hessian is not None
    moves = np.column_stack([by_root[:, own], by_sd]) @ invert_information(hessian)
    scores = Clusters(codes).sum(problem.x * (weights * residuals / sd)[:, None])
    influences, roots = scores @ fitted.vcov[fitted.layout.coefficients], fitted.layout.random
    influences[:, roots] = sd * moves[:, :-1] @ form.vector_map[roots, own].T
    return influences


def _owners(problem: Problem, codes: Ints) -> list[Ints]:
    """Per factor, the cluster of `codes` that holds each of its own. Refuses any that is split."""
    owners = [own for factor in problem.factors if (own := factor.within(codes)) is not None]
    if len(owners) < len(problem.factors):
        raise ModelError("Each cluster of the random effects must lie within one robust cluster.")
    return owners


def total_score(form: StandardForm, phi: Floats, record: Record) -> Floats:
    """The log-likelihood's gradient, by the approximation of the fit that left `record`."""
    if record.by_propagation:
        return as_evaluation(form, phi, Propagation(form).by_row(phi, share=0.0)).gradient
    return integrator_for(form).evaluate(phi, record.points or 1).gradient
