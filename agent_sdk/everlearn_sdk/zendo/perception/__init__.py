"""From RGB-D views to a scene graph with a confidence on each fact. docs/zendo-agents.md has its figures.

1. The depths of all views become one set of coloured points above the table, and the space that is seen to be empty.
   Noise is estimated from each view. A noisy pose is levelled by the table.
2. From the top down, the vocabulary's bodies are fitted to each patch of points by Gauss-Newton. A fit gains by the
   points on it, and loses if a view sees through it, if it overlaps another piece, or if it floats. Rival fits give the
   probabilities of kinds.
3. Relations follow from the fitted places by the world's own thresholds, and are doubted near them.
4. `complete` falls with the room in which a piece could hide, with points that no piece explains, and with heavy noise.
   The master aims its camera at the middle of a scene, so an aim that misses the middle of the pieces found lowers it
   too, and an aim that hits rules out most hiding places.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from everlearn_sdk.zendo.perception.evidence import Evidence
from everlearn_sdk.zendo.perception.hiding import chance_complete
from everlearn_sdk.zendo.perception.relations import chances_of_facts
from everlearn_sdk.zendo.perception.search import find_pieces
from everlearn_sdk.zendo.perception.soundness import chance_sound
from everlearn_sdk.zendo.perception.stances import stances_of
from everlearn_sdk.zendo.perception.views import read_views
from everlearn_sdk.zendo.percepts import Percept
from everlearn_sdk.zendo.vocabularies import Vocabulary

__all__ = ["perceive"]


def perceive(vocabulary: Vocabulary, views: Sequence[Mapping[str, Any]]) -> Percept:
    """`views` are items of `observation["views"]`, all of one scene. The same views give the same percept.

    Raises `ZendoError` if a view is malformed. One that is merely useless gives less confidence.
    """
    stances = stances_of(vocabulary)
    evidence = Evidence.of(read_views(views), vocabulary.attributes["color"])
    found, strays = find_pieces(stances, evidence)
    likely = [piece.place for piece in found if piece.present > 0.5]
    return Percept(
        vocabulary,
        np.reshape([piece.kinds for piece in found], (len(found), len(vocabulary.kinds))),
        np.array([piece.present for piece in found]),
        chances_of_facts(vocabulary, found),
        chance_complete(stances, evidence, likely) * chance_sound(evidence, strays),
        tuple(piece.place for piece in found),
    )
