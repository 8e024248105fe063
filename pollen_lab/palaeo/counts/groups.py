"""Ecological groups, by Tilia's and Neotoma's codes, and the usual group of common taxa."""

import re

from pollen_lab.core.tables import column_key

UNGROUPED, UNIDENTIFIED, NOT_POLLEN = "UNGROUPED", "UNID", "OTHER"
LABELS = {
    "TRSH": "Trees and shrubs",
    "PALM": "Palms",
    "MANG": "Mangroves",
    "SUCC": "Succulents",
    "UPHE": "Herbs",
    UNGROUPED: "Ungrouped",
    "VACR": "Ferns and allies",
    "BRYO": "Mosses",
    "AQBR": "Bog mosses",
    "AQVP": "Aquatics",
    "ALGA": "Algae",
    "FUNG": "Fungi",
    UNIDENTIFIED: "Unidentified",
    NOT_POLLEN: "Not pollen",
}
OUTSIDE_SUM = frozenset({"VACR", "BRYO", "AQBR", "AQVP", "ALGA", "FUNG", UNIDENTIFIED, NOT_POLLEN})

_GENERA = {
    "TRSH": """abies acacia acer aesculus alchornea alnus araucaria arbutus berberis betula betulaceae buxus calluna
        caprifoliaceae carpinus carya castanea casuarina cedrus celtis combretaceae cornus corylus cupressaceae
        dacrydium daphne drimys elaeagnaceae elaeagnus empetrum ephedra erica ericaceae eucalyptus fagus ficus
        frangula fraxinus hagenia hedera hippophae ilex juglandaceae juglans juniperus larix ligustrum liquidambar
        lonicera macaranga moraceae morus myrica myrtaceae nitraria nothofagus nyssa olea ostrya phillyrea picea pinus
        pistacia platanus podocarpus populus prunus pseudotsuga pterocarya quercus rhamnaceae rhamnus rhus salix
        sambucus sorbus tamarix taxodium taxus tilia tsuga ulmus vaccinium viburnum vitis weinmannia
        zygophyllaceae""",
    "UPHE": """acaena amaranthaceae ambrosia anemone anthemis apiaceae armeria artemisia aster asteraceae avena bidens
        boraginaceae brassicaceae caltha campanula cannabis carex caryophyllaceae centaurea cerealia chenopodiaceae
        chenopodium cichorioideae cirsium compositae cruciferae cyperaceae epilobium fabaceae filipendula galium
        gentiana gentianaceae gramineae gunnera helianthemum hordeum humulus labiatae lamiaceae leguminosae liliaceae
        melampyrum mentha oxyria plantago poaceae polygonaceae polygonum potentilla primulaceae ranunculaceae
        ranunculus rosaceae rubiaceae rumex sanguisorba saxifraga saxifragaceae secale sedum solidago succisa
        taraxacum thalictrum trifolium triticum umbelliferae urtica urticaceae valeriana veronica vicia zea""",
    "VACR": """athyrium botrychium cyathea diphasiastrum dryopteris equisetum fern ferns filicales filicopsida
        gymnocarpium huperzia lycopodiaceae lycopodium monolete ophioglossum osmunda polypodiaceae polypodium
        pteridium pteridophyta pteris pteropsida selaginella thelypteris trilete""",
    "AQBR": "sphagnum",
    "AQVP": """alisma azolla brasenia callitriche elatine elodea hippuris hydrocotyle isoetes lemna litorella
        littorella menyanthes myriophyllum nelumbo nuphar nymphaea nymphaeaceae nymphoides potamogeton
        potamogetonaceae ruppia pontederia sagittaria salvinia sparganium trapa typha typhaceae utricularia""",
    "ALGA": """algae botryococcus coelastrum concentricystes mougeotia pediastrum scenedesmus spirogyra tetraedron
        zygnema""",
    "FUNG": "cercophora coniochaeta fungal fungi gelasinospora glomus podospora sordaria sporormiella",
}
# Old files keep only the first eight letters of a name.
_USUAL = {key: group for group, genera in _GENERA.items() for genus in genera.split() for key in (genus, genus[:8])}
_NOT_POLLEN = re.compile(
    r"charcoal|temperature|precipitation|concentration|influx|accumulation|sedimentation|tephra|stomat|susceptib|ignition"
    r"|\b(sums?|(sub)?totals?|conc|temp|precip|rainfall|loi\d*|ap|nap|tlp|ratio|ph|d1[358][cno]|exotics?|debris"
    r"|non ?pollen|thickness|lat|latitude|lon|long|longitude|elevation|altitude|zone|core|section|site"
    r"|images|fields|counts?|counted|size)\b"
    r"|^(trees?|shrubs?|herbs?|aquatics?|(non )?arboreal|trees (and )?shrubs|x|n|index|unnamed \d+|)( pollen)?$"
    r"|^(no|nr|number|top|bottom|base|mid(point)?|height|traverses|transects)( [cm]?m)?$"
)
_OTHER_MICROFOSSILS = re.compile(
    r"\b(hdv|ug|ibb|ema|tm|bm) ?\d|\b(npps?|scps?|cysts?|eggs?|spicules?)\b|diatom|dino(flag|cyst)|acritarch|foramini"
    r"|testate|amoeb|chironom|cladocer|rotifer|phytolith|trichoscler|\b(amphitrema|archerella|arcella|assulina)\b"
)
_UNIDENTIFIED = re.compile(r"\b(indet|unident|undeterm|unknown|corroded|crumpled|degraded|broken|concealed)|^others?$")


def usual_group(name: str) -> str:
    key = column_key(name).replace("ë", "e")
    genus = _USUAL.get(key.removeprefix("cf ").split(" ")[0])
    if _NOT_POLLEN.search(key) and not (genus and re.search(r"\b(long|section|size|counts?)\b", key)):
        return NOT_POLLEN
    if genus:
        return genus
    if _OTHER_MICROFOSSILS.search(key):
        return NOT_POLLEN
    if _UNIDENTIFIED.search(key):
        return UNIDENTIFIED
    return "VACR" if re.search(r"\bspores?\b", key) else UNGROUPED


def group_named(text: str) -> str:
    """The code for a code or a label. A group of the user's own keeps its name."""
    key = column_key(text)
    for code, label in LABELS.items():
        if key in {code.lower(), label.lower()}:
            return code
    for code, pattern in {
        "AQVP": "aquat",
        "VACR": "fern|spores?$|pterido",
        "BRYO": "^bryophyt",
        UNIDENTIFIED: "^(indet|unident)",
        NOT_POLLEN: "^non ?pollen|^(labo|char|npps?|dino|acri|emcr|loi|ignore|marker|spike|laboratory)$",
    }.items():
        if re.search(pattern, key):
            return code
    return text
