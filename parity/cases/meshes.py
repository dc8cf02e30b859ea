"""Meshes, finite element matrices and basis functions."""

from typing import Any

import numpy as np
import shapely

import ngmepy as ng
from ngmepy.mesh.fem import directional_fem
from parity.case import Case, Difference, Given
from parity.cases.common import paste, pasted, refuses
from parity.sources import FMESHER, MAY, OCTOBER
from parity.tolerances import IDENTICAL, Close

GEOMETRY = """
knots <- c(0.3, 1, 1.2, 2.9, 4, 4.4, 7)
times <- c(0.3, 0.5, 1.2, 3.3, 6.1, 7)
sites <- cbind(c(0.2, 2.7, 1.1, 1.9, 0.6, 2.4), c(0.3, 1.6, 0.9, 0.2, 1.7, 0.8))
mesh <- fmesher::fm_mesh_2d(loc.domain = cbind(c(0, 3, 3, 0), c(0, 0, 2, 2)), max.edge = 1.5,
                            offset = 0.4)
"""
REGIONS = """
cloud <- round(cbind(runif(150, 0, 6), runif(150, 0, 4)), 2)
ring <- round(5 * cbind(cos(1:60 / 12), sin(1:60 / 12)), 2)
ell <- cbind(c(0, 4, 4, 2, 2, 0), c(0, 0, 1, 1, 3, 3))
"""
FREE_ENDS = "degree = 2, boundary = 'free', free.clamped = c(TRUE, FALSE)"
FEM = ("c0", "c1", "g1", "g2")
DIRECTIONAL = ("Hxx", "Hyy", "Hxy")
SAME_REGION = Close(1e-9, "two triangulations of one polygon")
SIMILAR_SIZE = Close(0.15, "two refinement rules fill one region to one edge length")


def fem(name: str, mesh: str) -> Case:
    def python(g: Given) -> dict[str, Any]:
        matrices = ng.fm_fem(paste(mesh, g))
        return {part: getattr(matrices, part) for part in FEM}

    r = f"fm_fem({mesh}, order = 2)[c{FEM}]"
    return Case(f"meshes/{name}", "fm_fem", FMESHER, r, python, given=GEOMETRY)


def basis(name: str, covers: str, call: str) -> Case:
    return Case(f"meshes/{name}", covers, FMESHER, call, pasted(call), given=GEOMETRY)


def region(name: str, covers: str, arguments: str) -> list[Case]:
    """Triangulations differ, so compare what they cover and how finely."""
    call = f"fm_mesh_2d({arguments})"

    def extent(g: Given) -> dict[str, Any]:
        mesh = paste(call, g)
        return {"area": ng.fm_fem(mesh).c0.sum(), "box": np.r_[mesh.loc.min(0), mesh.loc.max(0)]}

    r = f"""m <- {call}; xy <- m$loc[, 1:2]
    list(area = sum(fm_fem(m)$c0), box = c(apply(xy, 2, min), apply(xy, 2, max)))"""
    nodes = f"{call}$n"
    return [
        Case(f"meshes/{name}_region", covers, FMESHER, r, extent, SAME_REGION, REGIONS),
        Case(
            f"meshes/{name}_nodes",
            "fm_mesh_2d",
            FMESHER,
            nodes,
            pasted(nodes),
            SIMILAR_SIZE,
            REGIONS,
        ),
    ]


def hull_area(g: Given) -> float:
    border = ng.fm_nonconvex_hull(g.ring, 1.5)
    return shapely.build_area(shapely.multilinestrings(border.loc[border.idx])).area


CASES = [
    fem("fem_1d", "fm_mesh_1d(knots)"),
    fem("fem_splines", "fm_mesh_1d(knots, degree = 2)"),
    fem("fem_free_splines", "fm_mesh_1d(knots, degree = 2, boundary = 'free')"),
    fem("fem_2d", "mesh"),
    basis("basis_1d", "fm_basis fm_mesh_1d", "fm_basis(fm_mesh_1d(knots), times)"),
    basis("splines", "fm_basis fm_mesh_1d", "fm_basis(fm_mesh_1d(knots, degree = 2), times)"),
    basis(
        "free_splines", "fm_basis fm_mesh_1d", f"fm_basis(fm_mesh_1d(knots, {FREE_ENDS}), times)"
    ),
    basis("basis_2d", "fm_basis", "fm_basis(mesh, sites)"),
    basis("unsorted_knots", "fm_mesh_1d", "fm_mesh_1d(c(4, 1, 2.5, 1, 9))$loc"),
    *region(
        "tutorial",
        "fm_mesh_2d",
        "loc.domain = cbind(c(0, 10, 10, 0, 0), c(0, 0, 5, 5, 0)), cutoff = 0.2, "
        "max.edge = c(0.5, 10)",
    ),
    *region(
        "two_layers", "fm_mesh_2d", "loc.domain = cloud, max.edge = c(0.3, 1), offset = c(0.5, 2)"
    ),
    *region(
        "polygon", "fm_mesh_2d fm_segm", "boundary = fm_segm(ell, is.bnd = TRUE), max.edge = 0.2"
    ),
    Case(
        "meshes/hull_area",
        "fm_nonconvex_hull",
        FMESHER,
        "as.numeric(sf::st_area(fm_nonconvex_hull(ring, convex = 1.5)))",
        hull_area,
        Close(0.02, "each side draws the arcs with its own chords"),
        REGIONS,
    ),
    Case(
        "meshes/point_outside",
        "fm_basis",
        FMESHER,
        "paste('weights that sum to', sum(fm_basis(mesh, cbind(50, 50))))",
        lambda g: refuses(lambda: ng.fm_basis(g.mesh, [[50, 50]]), ng.OutsideMeshError),
        IDENTICAL,
        GEOMETRY,
        Difference(
            "R gives a point outside the mesh a field of zero, in silence. Here it is an error; "
            '`outside="fmesher"` restores R\'s answer.',
            lambda g: "an error",
            fault=False,
        ),
    ),
    Case(
        "meshes/point_outside_as_fmesher",
        "fm_basis",
        FMESHER,
        "list(plane = fm_basis(mesh, 2 * sites), line = fm_basis(fm_mesh_1d(knots), c(-1, 2, 9)))",
        lambda g: {
            "plane": ng.fm_basis(g.mesh, 2 * g.sites, outside="fmesher"),
            "line": ng.fm_basis(ng.fm_mesh_1d(g.knots), [-1, 2, 9], outside="fmesher"),
        },
        given=GEOMETRY,
    ),
    Case(
        "meshes/directional",
        "rSPDE.fem2d",
        OCTOBER,
        f"rSPDE.fem2d(mesh$graph$tv, mesh$loc[, 1:2])[c{DIRECTIONAL}]",
        lambda g: {part: getattr(directional_fem(g.mesh), part) for part in DIRECTIONAL},
        given=GEOMETRY,
    ),
    Case(
        "meshes/by_replicate",
        "ngme_make_mesh_repls",
        MAY,
        "lapply(ngme_make_mesh_repls(data, ~ t, data$id), function(m) m$loc)",
        lambda g: {
            str(label): mesh.loc
            for label, mesh in ng.ngme_make_mesh_repls(g.data, "~ t", g.data.id).items()
        },
        given="data <- data.frame(t = c(3, 1, 2.5, 4, 8, 6, 5), id = c(1, 1, 1, 2, 2, 2, 2))",
    ),
]
