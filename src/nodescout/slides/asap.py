"""ASAP's XML, in which CAMELYON's outlines come."""

import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import shapely
from shapely import MultiPolygon

from nodescout.errors import NodeScoutError, require
from nodescout.files import atomic
from nodescout.slides.outlines import polygons_of

TUMOR_GROUPS = ("_0", "_1", "metastases", "tumor")
CUT_OUT_GROUPS = ("_2", "normal", "exclusion")


def read_asap(path: Path) -> MultiPolygon:
    """The tumour, in level-0 pixels. Outlines are laid down largest first, so islands in cut-outs stay."""
    try:
        root = ET.parse(path).getroot()
    except (ET.ParseError, LookupError, ValueError) as error:
        raise NodeScoutError(f"{path} is not well-formed XML: {error}.") from None
    require(
        root.tag == "ASAP_Annotations", f"{path} is not an ASAP annotation file: it starts with <{root.tag}>."
    )
    outlines = [(_outline(path, node), _is_tumor(path, node)) for node in root.iter("Annotation")]
    outlines.sort(key=lambda outline: (-outline[0].area, not outline[1]))

    shapes = np.array([shape for shape, _ in outlines], dtype=object)
    is_tumor = np.array([flag for _, flag in outlines], dtype=bool)
    tree = shapely.STRtree(shapes)
    pieces = []
    for index in np.flatnonzero(is_tumor):
        later_cut_outs = [
            other for other in tree.query(shapes[index]) if other > index and not is_tumor[other]
        ]
        pieces.append(shapes[index].difference(shapely.union_all(shapes[later_cut_outs])))
    return polygons_of(shapely.disjoint_subset_union_all(pieces))


def write_asap(path: Path, tumor: MultiPolygon) -> None:
    """Shells go in the group Tumor and holes in the group Exclusion."""
    root = ET.Element("ASAP_Annotations")
    annotations, groups = ET.SubElement(root, "Annotations"), ET.SubElement(root, "AnnotationGroups")
    colours = {"Tumor": "#E69F00", "Exclusion": "#56B4E9"}
    for polygon in tumor.geoms:
        for group, ring in [
            ("Tumor", polygon.exterior),
            *(("Exclusion", hole) for hole in polygon.interiors),
        ]:
            about = {"Name": f"Annotation {len(annotations)}", "Type": "Polygon", "PartOfGroup": group}
            coordinates = ET.SubElement(
                ET.SubElement(annotations, "Annotation", about, Color=colours[group]), "Coordinates"
            )
            for order, (x, y) in enumerate(ring.coords[:-1]):
                ET.SubElement(coordinates, "Coordinate", Order=str(order), X=f"{x:.2f}", Y=f"{y:.2f}")
    for name, colour in colours.items():
        ET.SubElement(
            ET.SubElement(groups, "Group", Name=name, PartOfGroup="None", Color=colour), "Attributes"
        )
    ET.indent(root)
    with atomic(path) as draft:
        ET.ElementTree(root).write(draft, encoding="utf-8", xml_declaration=True)


def _is_tumor(path: Path, node: ET.Element) -> bool:
    group = node.get("PartOfGroup", "None")
    key = group.strip().lower()
    require(
        key in TUMOR_GROUPS + CUT_OUT_GROUPS,
        f"{path}: {node.get('Name')!r} is in the group {group!r}. "
        "Move it to Tumor, or to Exclusion to cut it out.",
    )
    return key in TUMOR_GROUPS


def _outline(path: Path, node: ET.Element) -> MultiPolygon:
    """Empty for dots and rulers, which have no area. Self-crossing outlines are repaired."""
    try:
        # ASAP writes decimal commas under some locales.
        text = [point.attrib[axis].replace(",", ".") for point in node.iter("Coordinate") for axis in "XY"]
        vertices = np.array(text, dtype=float).reshape(-1, 2)
    except (KeyError, ValueError):
        vertices = np.array([[np.nan, np.nan]])
    require(
        (np.abs(vertices) < 1e7).all(),
        f"{path}: {node.get('Name')!r} has a point whose X or Y is not a pixel position.",
    )
    if len(vertices) < 3 or node.get("Type", "").lower() in ("pointset", "measurement"):
        return MultiPolygon()
    return polygons_of(shapely.make_valid(shapely.Polygon(vertices), method="structure"))
