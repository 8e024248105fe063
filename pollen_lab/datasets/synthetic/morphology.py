"""What each taxon looks like. Lengths are in µm, and typical of the pollen type."""

from dataclasses import dataclass
from typing import Literal

Pattern = Literal["grains", "net", "spines", "wrinkles", "stripes"]


@dataclass(frozen=True)
class Pores:
    count: int
    width: float
    ring: float = 0  # thickening of the wall around a pore: 1 doubles it
    bulge: float = 0  # how far a pore stands out
    place: Literal["equator", "pole", "all over"] = "equator"


@dataclass(frozen=True)
class Furrows:
    """Evenly spaced along meridians."""

    count: int
    width: float
    reach: float = 0.9  # half length along the polar axis, as a share of the polar radius
    middle: float = 0  # 0 is the equator; 1 is the pole, where the arms of a spore's trilete mark meet


@dataclass(frozen=True)
class Ornament:
    pattern: Pattern
    spacing: float
    contrast: float
    height: float = 0  # as seen on the outline


@dataclass(frozen=True)
class Sacci:
    """The two air bladders of a conifer grain."""

    width: float
    out: float  # from the polar axis to a bladder's centre
    down: float  # from the equator to a bladder's centre


@dataclass(frozen=True)
class Morphology:
    polar: float  # length of the polar axis
    equatorial: float  # diameter at the equator
    wall: float
    tone: float  # how much stain the wall takes
    brown: float  # 0 is the stain's clear colour, 1 is dull brown
    ornament: Ornament
    pores: Pores | None = None
    furrows: Furrows | None = None
    sacci: Sacci | None = None
    corners: int = 3
    angular: float = 0  # how far the polar view departs from a circle
    waist: float = 0  # narrowing at the equator
    taper: float = 0  # narrowing towards one pole
    folding: float = 0.15  # share of grains that are folded

    @property
    def length(self) -> float:
        """The longest dimension of a typical grain."""
        span = self.sacci.width + 2 * self.sacci.out if self.sacci else 0
        return max(self.polar, self.equatorial * (1 + self.angular), span) + 2 * self.ornament.height


SMOOTH = Ornament("grains", 1.0, 0.12)
SCABRATE = Ornament("grains", 1.4, 0.22)
TRILETE = Furrows(3, 2.4, reach=0.65, middle=1)
MARKER = "Marker spore"

# fmt: off
MORPHOLOGY = {
    #                            polar, equatorial, wall, tone, brown
    "Apiaceae":       Morphology(31, 14, 1.8, 0.95, 0.2, SMOOTH, Pores(3, 3, ring=0.7), Furrows(3, 1.2, 0.75),
                                 waist=0.16, folding=0.03),
    "Asteraceae":     Morphology(25, 25, 3.2, 1.25, 0.1, Ornament("spines", 6, 1.1, 3.6), Pores(3, 3.5),
                                 Furrows(3, 3, 0.7), folding=0),
    "Betulaceae":     Morphology(20, 23.5, 1.5, 0.75, 0.1, SMOOTH, Pores(3, 2.2, ring=1.1, bulge=2.1), angular=0.025),
    "Brassicaceae":   Morphology(23, 21, 2.7, 1.2, 0.55, Ornament("net", 2.3, 0.9, 0.4), None, Furrows(3, 3.4),
                                 folding=0.03),
    "Caprifoliaceae": Morphology(52, 58, 3.0, 1.35, 0.35, Ornament("spines", 5, 0.6, 1.2), Pores(3, 7, 0.5, 2),
                                 Furrows(3, 4, 0.35), angular=0.05),
    "Chenopodiaceae": Morphology(23, 23, 2.1, 1.25, 0.35, SMOOTH, Pores(44, 2.5, place="all over"), folding=0.03),
    "Corylus":        Morphology(20, 27, 1.3, 0.95, 0.35, SMOOTH, Pores(3, 2.6, ring=0.3), angular=0.115),
    "Cyperaceae":     Morphology(42, 28, 0.7, 0.5, 0.8, Ornament("grains", 1.8, 0.4), Pores(1, 8, place="pole"),
                                 taper=0.36, folding=0.7),
    "Daphne":         Morphology(30, 30, 2.8, 1.6, 0.05, Ornament("grains", 2.7, 0.75, 0.5),
                                 Pores(12, 1.8, place="all over"), folding=0.03),
    "Elaeagnaceae":   Morphology(25, 38, 1.9, 1.0, 0.1, SCABRATE, Pores(3, 4.2, ring=0.9, bulge=3.4),
                                 Furrows(3, 1.2, 0.5), angular=0.12),
    "Gentianaceae":   Morphology(39, 29, 2.3, 1.2, 0.15, Ornament("stripes", 2.2, 0.6), Pores(3, 5, ring=0.4),
                                 Furrows(3, 3.2)),
    "Hippophae":      Morphology(27, 27, 2.0, 0.9, 0.8, SCABRATE, Pores(3, 3.2, ring=0.7, bulge=1.6),
                                 Furrows(3, 1.5, 0.85)),
    "Juglandaceae":   Morphology(34, 43, 1.5, 0.75, 0.25, SMOOTH, Pores(14, 3.4, 0.9, 0.7, "all over"),
                                 corners=7, angular=0.012, folding=0.3),
    "Lamiaceae":      Morphology(33, 34, 1.9, 1.0, 0.4, Ornament("net", 1.7, 0.45), None, Furrows(6, 3.4)),
    "Lycopodiaceae":  Morphology(31, 37, 1.5, 0.8, 0.15, Ornament("net", 5, 1.2, 2.0), None, TRILETE,
                                 angular=0.07, folding=0.05),
    "Ostrya":         Morphology(23, 25, 0.9, 0.5, 0.35, SMOOTH, Pores(3, 2.4, ring=0.7, bulge=1.2), folding=0.45),
    "Picea":          Morphology(54, 72, 2.8, 1.1, 0.4, SCABRATE, sacci=Sacci(50, out=24, down=13)),
    "Pinus":          Morphology(35, 45, 2.2, 1.0, 0.15, SCABRATE, sacci=Sacci(30, out=19, down=15), folding=0.08),
    "Poaceae":        Morphology(35, 32, 1.0, 0.55, 0.1, SMOOTH, Pores(1, 3.4, 2.2, 0.9, "pole"), folding=0.55),
    "Ranunculaceae":  Morphology(29, 28, 1.7, 1.35, 0.85, Ornament("spines", 2.8, 0.6, 0.6), None,
                                 Furrows(3, 5, 0.8)),
    "Salix":          Morphology(20, 15, 1.4, 0.75, 0.4, Ornament("net", 2.1, 0.8, 0.3), None, Furrows(3, 2.2),
                                 folding=0.03),
    "Ulmus":          Morphology(26, 32, 1.8, 0.8, 0.6, Ornament("wrinkles", 3.4, 0.7, 0.3), Pores(5, 2.8, ring=0.4),
                                 corners=5, angular=0.03),
    "Zygophyllaceae": Morphology(36, 22, 2.4, 1.3, 0.7, Ornament("stripes", 1.5, 0.3), Pores(3, 4, 0.8, 1.2),
                                 Furrows(3, 2.2), waist=-0.04, folding=0.05),
    MARKER:           Morphology(29, 33, 1.8, 2.9, 1.0, Ornament("net", 4, 0.7, 1.6), None, TRILETE,
                                 angular=0.06, folding=0),
}

# Original image counts of TPPOL23, from Table 2 of the Pollen-YOLO paper.
ABUNDANCE = {
    "Apiaceae": 1084, "Asteraceae": 135, "Betulaceae": 250, "Brassicaceae": 203, "Caprifoliaceae": 345,
    "Chenopodiaceae": 315, "Corylus": 181, "Cyperaceae": 92, "Daphne": 135, "Elaeagnaceae": 726, "Gentianaceae": 91,
    "Hippophae": 198, "Juglandaceae": 353, "Lamiaceae": 375, "Lycopodiaceae": 312, "Ostrya": 103, "Picea": 527,
    "Pinus": 177, "Poaceae": 329, "Ranunculaceae": 103, "Salix": 238, "Ulmus": 135, "Zygophyllaceae": 209,
}
# fmt: on

TAXA = tuple(ABUNDANCE)
