"""The groups of parameters that ngme2's functions choose by `name`."""

from ngmepy.fit.results import FittedModel

_GENERAL = "general", "data", "noise"


def parameter_labels(fit: FittedModel, name: str | int) -> list[str]:
    """Return labels of `fit.params` in ngme2's order: terms, measurement noise, fixed effects.

    `name` is "all"; a term; or "general", "data" or "noise" for all that belongs to no term.
    """
    labels = list(fit.params.index)
    effects = labels[: len(fit.feff)]
    others = labels[len(fit.feff) :]

    def of_term(which: str | int) -> list[str]:
        latent = fit.latent(which)
        own = {f"{latent.name}.{each}" for block in latent.blocks for each in block.names}
        return [label for label in others if label in own]

    is_term = name in [latent.name for latent in fit.model.latents]
    if is_term or name not in ("all", *_GENERAL):
        return of_term(name)
    in_terms = [label for k in range(len(fit.model.latents)) for label in of_term(k)]
    general = [label for label in others if label not in in_terms] + effects
    return in_terms + general if name == "all" else general
