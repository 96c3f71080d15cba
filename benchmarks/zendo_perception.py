"""Measures Zendo's perception on the master's scenes, by vocabulary, number of views and noise.

From the top of a clone: `python -m benchmarks.zendo_perception [--scenes N] [--seed N] [CONDITION...]`.
"""

import argparse
import contextlib
import itertools
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from gymnasium import spaces

from everlearn.metrics.summaries import t_interval
from everlearn.worlds.changes.filters import Noise
from everlearn.worlds.changes.images import Jpeg, Lighting, Occlusion
from everlearn.worlds.changes.sensors import Dropout, SensorNoise
from everlearn.worlds.zendo.builder import Builder, Built
from everlearn.worlds.zendo.physics import Physics
from everlearn_sdk.zendo import PIECES, SOLIDS, Percept, Vocabulary, ZendoError, draw_scenes
from everlearn_sdk.zendo.camera import AZIMUTH, ELEVATION, FAR, Camera, intrinsics
from everlearn_sdk.zendo.geometry import Placed
from everlearn_sdk.zendo.perception import perceive

View = dict[str, Any]

REPEATS = 5
ANGLES = ((AZIMUTH, ELEVATION), (AZIMUTH + 120, 45), (AZIMUTH + 240, 45))
NOISES: dict[str, tuple[tuple[str, ...], Noise]] = {
    "dark": (("rgb",), Lighting(brightness=0.3, contrast=0.6)),
    "jpeg": (("rgb",), Jpeg(quality=10)),
    "occlusion": (("rgb",), Occlusion(area=0.1, count=2)),
    "depth-4mm": (("depth",), SensorNoise(std=(0.004,))),
    "dropout": (("depth",), Dropout(rate=0.3)),
    "pose-1mm": (("depth", "pose", "intrinsics"), SensorNoise(std=(0.001,))),
}
CONDITIONS = ("clean", "slipped", "tiny", "odd", *NOISES)
SURE = 0.97
"""Below this confidence, the scientist takes another look."""
BINS = (0, 0.5, 0.8, SURE, 0.99, 1.001)
_SAME_PIECE = 0.04


@dataclass(frozen=True)
class Marks:
    exact: bool
    confidence: float
    facts: list[tuple[float, bool]]
    """For each attribute, presence and relation that is true or is stated: the confidence, and whether it is right."""


def scenes(vocabulary: Vocabulary, builder: Builder, rng: np.random.Generator) -> Iterator[Built]:
    while True:
        with contextlib.suppress(ZendoError):
            yield builder.from_relations(draw_scenes(vocabulary, rng, 1).scene(0), rng)


def view_of(physics: Physics, pieces: Sequence[Placed], camera: Camera, width: int = 320, height: int = 240) -> View:
    rgb, depth = physics.photograph(pieces, camera, width, height)
    matrices = {"pose": camera.pose.astype(np.float32), "intrinsics": intrinsics(width, height).astype(np.float32)}
    return {"rgb": rgb, "depth": depth, **matrices}


def spoiled(view: View, condition: str, rng: np.random.Generator) -> View:
    if condition not in NOISES:
        return view
    keys, noise = NOISES[condition]
    bounds = {"rgb": (0, 255), "depth": (0, FAR), "pose": (-FAR, FAR), "intrinsics": (0, 10_000)}
    boxes = {key: spaces.Box(*bounds[key], view[key].shape, view[key].dtype) for key in keys}
    return view | {key: noise.start(box, 1.0, rng)(view[key]) for key, box in boxes.items()}


def views_of(physics: Physics, pieces: Sequence[Placed], condition: str, rng: np.random.Generator) -> list[View]:
    cameras = [_odd_camera(rng) if condition == "odd" else Camera.framing(pieces, *each) for each in ANGLES]
    return [view_of(physics, pieces, camera, *((48, 36) if condition == "tiny" else ())) for camera in cameras]


def _odd_camera(rng: np.random.Generator) -> Camera:
    """Roughly towards the scene, from anywhere above the table and any way up. It may leave pieces out."""
    target = rng.uniform([-0.15, -0.15, 0], [0.15, 0.15, 0.1]).tolist()
    camera = Camera.around(target, rng.uniform(0, 360), rng.uniform(2, 90), rng.uniform(0.3, 2))
    return replace(camera, roll=rng.uniform(-180, 180))


def marked(percept: Percept, built: Built) -> Marks:
    """Pieces are paired by their centres, the nearest first. What is missed counts as a wrong fact."""
    stated, kinds = percept.to_json(), built.scene.vocabulary.kinds
    seen = [Placed.from_json(percept.vocabulary, _without_confidence(piece)) for piece in stated["pieces"]]
    pairs = itertools.product(enumerate(seen), enumerate(built.pieces))
    true_of: dict[int, int] = {}
    for distance, a, b in sorted((math.dist(_centre(one), _centre(other)), a, b) for (a, one), (b, other) in pairs):
        if distance < _SAME_PIECE and a not in true_of and b not in true_of.values():
            true_of[a] = b
    facts = [(math.nan, False)] * (len(built.pieces) - len(true_of))
    for a, piece in enumerate(stated["pieces"]):
        facts.append((piece["confidence"]["present"], a in true_of))
        for name, value in kinds[built.scene.kinds[true_of[a]]].items() if a in true_of else ():
            facts.append((piece["confidence"][name], piece[name] == value))
    missed = set(built.scene.facts)
    for (name, *places), chance in zip(stated["relations"], stated["relation_confidence"], strict=True):
        ends = [true_of.get(place, -1) for place in places]
        fact = (name, *(sorted(ends) if name == "touching" else ends))
        facts.append((chance, fact in missed))
        missed.discard(fact)
    facts += [(math.nan, False)] * len(missed)
    return Marks(all(right for _, right in facts), percept.confidence, facts)


def _without_confidence(piece: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in piece.items() if key != "confidence"}


def _centre(piece: Placed) -> tuple[float, float, float]:
    return piece.x, piece.y, piece.z + piece.body.height / 2


def _interval(shares: Sequence[float]) -> str:
    _, margin = t_interval(0, float(np.std(shares, ddof=1)), len(shares)) or (0, 0)
    return f"{100 * np.mean(shares):.1f} ± {100 * margin:.1f}"


def _calibration(name: str, claims: Sequence[tuple[float, bool]]) -> str:
    chances, right = np.transpose(claims)
    bins = [(chances >= low) & (chances < high) for low, high in itertools.pairwise(BINS)]
    cells = [f"{right[at].mean():.1%} of {at.sum():,} ({chances[at].mean():.1%})" if at.any() else "" for at in bins]
    return f"| {name} | {' | '.join(cells)} |"


def _cells(row: Sequence[tuple[Marks, float]]) -> str:
    marks = [each for each, _ in row]
    exact = _interval(np.reshape([each.exact for each in marks], (REPEATS, -1)).mean(1).tolist())
    sure = [each.exact for each in marks if each.confidence >= SURE]
    median, slow = np.percentile([1000 * seconds for _, seconds in row], [50, 95])
    return f"{exact} | {sure.count(False)} of {len(sure)} | {median:.0f}, {slow:.0f}"


def main(conditions: Sequence[str], count: int, seed: int) -> None:
    physics = Physics()
    builder = Builder(physics)
    claims: dict[str, list[tuple[float, bool]]] = {"Scenes": [], "Facts": []}
    print(f"Sure is a confidence of {SURE} or more. Times are of the processor: the median and the 95th centile.\n")
    print("| Vocabulary | Condition | 1 view: exact, % | wrong of sure | ms | 3 views: exact, % | wrong of sure | ms |")
    print("|---|---|" + "---:|" * 6)
    for vocabulary in (SOLIDS, PIECES):
        rows: dict[str, dict[int, list[tuple[Marks, float]]]] = {each: {1: [], len(ANGLES): []} for each in conditions}
        for repeat in range(seed, seed + REPEATS):
            drawn = scenes(vocabulary, builder, np.random.default_rng(repeat))
            for number, meant in enumerate(itertools.islice(drawn, count)):
                plain = views_of(physics, meant.pieces, "clean", np.random.default_rng(0))
                for condition in conditions:
                    rng, built = np.random.default_rng([repeat, number]), meant
                    if condition == "slipped":
                        built = builder.with_slips(meant, range(len(meant.pieces)), 0.5, rng)
                    if condition == "clean" or condition in NOISES:
                        views = [spoiled(view, condition, rng) for view in plain]
                    else:
                        views = views_of(physics, built.pieces, condition, rng)
                    for used, row in rows[condition].items():
                        started = time.process_time()
                        percept = perceive(vocabulary, views[:used])
                        seconds, marks = time.process_time() - started, marked(percept, built)
                        row.append((marks, seconds))
                        claims["Scenes"].append((marks.confidence, marks.exact))
                        claims["Facts"] += marks.facts
        for condition, by_views in rows.items():
            print(f"| `{vocabulary}` | {condition} | {' | '.join(map(_cells, by_views.values()))} |", flush=True)
    spans = " | ".join(f"{low:g} to {min(high, 1):g}" for low, high in itertools.pairwise(BINS))
    print(f"\nThe share that is right, by confidence, with the mean confidence in brackets:\n\n| | {spans} |")
    print("|---|" + "---:|" * (len(BINS) - 1), *itertools.starmap(_calibration, claims.items()), sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("conditions", nargs="*", default=CONDITIONS, metavar="CONDITION", help=", ".join(CONDITIONS))
    parser.add_argument("--scenes", type=int, default=10, help="in each repeat")
    parser.add_argument("--seed", type=int, default=1000, help="of the first repeat")
    options = parser.parse_args()
    if unknown := set(options.conditions) - set(CONDITIONS):
        parser.error(f"unknown conditions: {', '.join(sorted(unknown))}")
    main(options.conditions, options.scenes, options.seed)
