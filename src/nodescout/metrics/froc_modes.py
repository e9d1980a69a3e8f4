"""The ways to compute FROC: NodeScout's own, and those of the CAMELYON16 organisers' two scripts.

                                                   nodescout     script_2016   script_later
    Cell                                           about 7.8 um  32 px         32 px
    Mpp, for margin and ITC                        the slide's   0.243         the slide's
    A point falls in                               its cell      its cell      its rounded cell
    Sensitivity at a rate                          interpolated  interpolated  the next curve point
    False positives where outlines are incomplete  left out      counted       counted
    Detections in out/<mode>/                      none          no header     headed p,x,y

The 2016 script gives only the curve, and like MONAI skips its lowest threshold if no lesion is missed and
none is ITC. It needs a tumour slide's table and mask to be named `Tumor...`. Both scripts read level 5 of the
masks, as these modes do: from outlines, border cells can differ. `errata=false` scores test_114 too, as the
scripts do if they are given it.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class FrocMode:
    name: str
    title: str  # follows "FROC by"
    cell_px: int | None = None  # None: about 7.8 um, at any resolution
    mpp: float | None = None  # taken for every slide. None: each slide's own
    rounds_points: bool = False  # to the nearest cell corner, so a hit can fall in the next cell
    stepped: bool = False  # the first curve point at or above each rate, with no interpolation

    @property
    def is_script(self) -> bool:
        return self != OWN


OWN = FrocMode("nodescout", "NodeScout's rule")
SCRIPT_2016 = FrocMode("script_2016", "the organisers' 2016 script", cell_px=32, mpp=0.243)
SCRIPT_LATER = FrocMode(
    "script_later", "the organisers' later script", cell_px=32, rounds_points=True, stepped=True
)
MODES = {mode.name: mode for mode in (OWN, SCRIPT_2016, SCRIPT_LATER)}
