"""``matern(like="name")``: a field with the range and the anisotropy of another term's."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from _fieldquake.names import suggest
from ngmepy.model.latent import Latent
from ngmepy.model.problem import Term
from ngmepy.operators import Operator, as_operator, matern, tp
from ngmepy.parameters import Block
from ngmepy.spec import arguments

_OWN = ("mesh", "map", "like")  # the other arguments are those of the field that it is like


class _Place(NamedTuple):
    """Where a Matern field stands: in which term, and as which factor, if it is in a product."""

    term: str | None
    factor: str | None


def _fields(term: Term) -> dict[_Place, matern]:
    parts: dict[str | None, Operator] = {None: term.model}
    if isinstance(term.model, tp):
        parts = dict(zip(("first", "second"), term.model.factors, strict=True))
    found = {_Place(term.name, factor): part for factor, part in parts.items()}
    return {place: part for place, part in found.items() if isinstance(part, matern)}


def _leader(name: str, terms: Sequence[Term]) -> tuple[_Place, matern]:
    by_name = {term.name: term for term in terms}
    if name not in by_name:
        raise ValueError(f"like={name!r} names no term; {suggest(name, by_name)}")
    fields = _fields(by_name[name])
    if len(fields) != 1:
        raise ValueError(f"like={name!r} must name a term with one Matern field")
    ((place, field),) = fields.items()
    if field.like is not None:
        raise ValueError(f"like={name!r} must name a field that has no like= itself")
    return place, field


def _copy(follower: matern, leader: matern) -> matern:
    """Return the leader's model, on the follower's mesh if it has one."""
    for name, value in arguments(follower).items():
        theirs = getattr(leader, name)
        repeats = value is theirs or (isinstance(value, str | int | float) and value == theirs)
        if name not in _OWN and not repeats:
            raise ValueError(f"with like=, {name} is that of {follower.like!r}; give it there")
    return leader if follower.own_mesh is None else replace(leader, mesh=follower.own_mesh)


def with_likes_written_out(term: Term, terms: Sequence[Term]) -> Term:
    """Return `term` with the arguments of the other field in place of each ``like=``."""
    for place, field in _fields(term).items():
        if field.like is not None:
            copy = _copy(field, _leader(field.like, terms)[1])
            model = (
                copy if place.factor is None else as_operator(term.model, **{place.factor: copy})
            )
            term = replace(term, model=model)
    return term


def tie_likes(term: Term, terms: Sequence[Term], latents: Sequence[Latent]) -> None:
    """Make the parameters of each field of `term` with ``like=`` copy those of the other field."""
    for place, field in _fields(term).items():
        if field.like is None:
            continue
        leaders = _blocks(_leader(field.like, terms)[0], latents)
        for twin, leader in zip(_blocks(place, latents), leaders, strict=True):
            if twin.priors or (twin.fixed and not leader.fixed):
                raise ValueError(f"with like=, give a prior or fix_K to the term {field.like!r}")
            twin.tie = leader
            twin.fixed = leader.fixed


def _blocks(place: _Place, latents: Sequence[Latent]) -> list[Block]:
    structure = next(latent for latent in latents if latent.name == place.term).structure
    if place.factor is None:
        return structure.blocks
    return structure.parts[("first", "second").index(place.factor)].blocks
