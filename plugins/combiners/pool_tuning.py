"""The pool's tuned numbers."""

from __future__ import annotations

from dataclasses import dataclass

LEAST_ROWS = 30


@dataclass(frozen=True)
class PoolTuning:
    """The pool's tuned numbers, which are saved with it.

    They were chosen on Stripe 82, ATLAS and JWST, with few, all, bright and nearby spectra. A pair
    is for the trained members and the template fits. A spread is how far a logarithm may stray
    without evidence: overall, by population, and with the rest of the context.

    Attributes:
        anchor_floor: The share of the prior that is added to the anchor.
        anchored_floors: Epsilon: no member makes a redshift less likely than this share of the
            anchor.
        rows_to_match_anchor: With this many spectra, the trained members weigh as much as the
            anchor, before any evidence.
        odds_beside_anchor: The template fits' weight over the anchor's, before any evidence.
        anchored_powers: The powers of novelty by which the odds against the anchor change past the
            edge of the training data.
        anchored_spread: That of those odds.
        trained_floor: With no anchor, epsilon is this share of the prior for a trained member.
        template_floor: The same for a template fit.
        template_doubt: Delta. Bad photometry sends template fits where the prior is thin. Beside a
            trained member, this density of such failures limits the evidence that they can claim.
        template_strength: The templates' total weight beside trained members, before any evidence.
        past_edge_powers: As `anchored_powers`, for the weights when there is no anchor.
        template_spread: That of the templates' weight.
        trained_spread: That of the trained members'.
        far_novelty: Past this, a trained member with no anchor gives way to the prior.
        far_power: It then keeps the share (far_novelty / novelty)^far_power.
        share_spread: That of a member's share among its kind. The best templates for galaxies say
            little about the best for AGN.
        chance_density: Added to P(z_spec) when a member is compared with chance.
        least_significance: In standard errors, of a member's lead over chance.
        rows_for_significance: Fewer spectra cannot show such a lead, and less is asked of them.
        range_margin: In ln(1 + z), past the highest training redshift.
        last_stretch: In ln(1 + z). As many sources are expected past the highest training redshift
            as lie in this stretch below it.
        least_distant_share: Added to that share of the sources.
        edge_quantile: Of the spectra's magnitudes. Past it, faintness accounts for some novelty.
        novelty_per_magnitude: How much. The rest is strangeness of colour.
        spoiled_novelty: Photometry this strange is taken to be bad. In three fields, 99% of the
            sources past a cut in redshift stayed under 5, and wild ones reached 10 to 40.
        spoiled_power: Below that, the chance of bad photometry goes as strangeness to this power.
    """

    anchor_floor: float = 0.01
    anchored_floors: tuple[float, float] = (0.05, 0.1)
    rows_to_match_anchor: float = 500.0
    odds_beside_anchor: float = 0.03
    anchored_powers: tuple[float, float] = (-0.5, 0.0)
    anchored_spread: tuple[float, ...] = (1.0, 0.5, 0.15)
    trained_floor: float = 0.01
    template_floor: float = 0.1
    template_doubt: float = 0.1
    template_strength: float = 0.25
    past_edge_powers: tuple[float, float] = (-0.15, 0.4)
    template_spread: tuple[float, ...] = (0.5, 0.4, 0.1)
    trained_spread: tuple[float, ...] = (0.15, 0.15, 0.03)
    far_novelty: float = 5.0
    far_power: float = 2.0
    share_spread: tuple[float, ...] = (0.4, 2.0, 0.15)
    chance_density: float = 0.05
    least_significance: float = 2.5
    rows_for_significance: int = 100
    range_margin: float = 0.03
    last_stretch: float = 0.2
    least_distant_share: float = 0.005
    edge_quantile: float = 0.99
    novelty_per_magnitude: float = 2.0
    spoiled_novelty: float = 16.0
    spoiled_power: float = 6.0
