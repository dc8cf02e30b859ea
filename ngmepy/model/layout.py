"""Laying out all the terms of a problem, and naming the term in any error."""

import contextlib
from collections.abc import Iterator

from ngmepy.model.latent import Latent
from ngmepy.model.problem import Problem, Term
from ngmepy.model.sharing import tie_likes, with_likes_written_out


def lay_out(problem: Problem) -> list[Latent]:
    """Return each term on its nodes."""
    latents = []
    for term in problem.terms:
        with _naming(term):
            whole = with_likes_written_out(term, problem.terms)
            latents.append(Latent(whole, problem.replicate, problem.replicates, problem.n_fitted))
    for term in problem.terms:
        with _naming(term):
            tie_likes(term, problem.terms, latents)
    return latents


@contextlib.contextmanager
def _naming(term: Term) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, RuntimeError) as error:
        error.args = (f"in the term {term.name!r}: {error}",)
        raise
