"""A pinhole camera over the table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from everlearn_sdk.zendo.geometry import Placed
from everlearn_sdk.zendo.shapes import Array

FIELD_OF_VIEW = 40.0
"""In degrees, from the top of the image to its bottom."""
AZIMUTH, ELEVATION = 15.0, 35.0
"""Of the first view of each scene."""
FAR = 10.0
"""The depth of a pixel that shows nothing."""
_LEAST_DISTANCE = 0.55


@dataclass(frozen=True)
class Camera:
    position: tuple[float, float, float]
    target: tuple[float, float, float]
    roll: float = 0.0
    """In degrees, clockwise as seen from behind it."""

    @classmethod
    def around(cls, target: Sequence[float], azimuth: float, elevation: float, distance: float) -> "Camera":
        """In degrees. Azimuth 0 is the player's side, and 90 is the right."""
        turn, rise = math.radians(azimuth), math.radians(min(elevation, 89.99))  # so that the azimuth still counts
        away = np.array([math.sin(turn) * math.cos(rise), -math.cos(turn) * math.cos(rise), math.sin(rise)])
        return cls(tuple((np.array(target) + distance * away).tolist()), (target[0], target[1], target[2]))

    @classmethod
    def framing(
        cls, pieces: Sequence[Placed], azimuth: float = AZIMUTH, elevation: float = ELEVATION, aspect: float = 4 / 3
    ) -> "Camera":
        """As near as it can be, with all of `pieces` in the image."""
        corners = np.concatenate([piece.corners for piece in pieces])
        radii = np.concatenate([np.full(len(piece.corners), piece.body.radius) for piece in pieces])
        middle = ((corners.min(0) + corners.max(0)) / 2).round(3)
        seen = (corners - middle) @ cls.around(middle, azimuth, elevation, 1).pose[:3, :3]
        slopes = 0.88 * math.tan(math.radians(FIELD_OF_VIEW / 2)) * np.array([aspect, 1])
        needed = ((np.abs(seen[:, :2]) + 1.2 * radii[:, None]) / slopes).max(1) - seen[:, 2]
        return cls.around(middle.tolist(), azimuth, elevation, round(max(float(needed.max()), _LEAST_DISTANCE), 2))

    @property
    def pose(self) -> Array:
        """The 4×4 matrix from its own frame to the table's. Its x is to the right, y down and z ahead, as in OpenCV."""
        ahead = np.subtract(self.target, self.position, dtype=float)
        ahead /= np.linalg.norm(ahead)
        right = np.cross(ahead, [0, 0, 1]) if math.hypot(*ahead[:2]) > 1e-9 else np.array([1.0, 0, 0])
        right /= np.linalg.norm(right)
        right = right * math.cos(math.radians(self.roll)) + np.cross(ahead, right) * math.sin(math.radians(self.roll))
        return np.vstack([np.column_stack([right, np.cross(ahead, right), ahead, self.position]), [0, 0, 0, 1]])

    def to_json(self) -> dict[str, Any]:
        position, target = ([round(float(value), 4) + 0.0 for value in each] for each in (self.position, self.target))
        return {"position": position, "target": target, "roll": self.roll}


def intrinsics(width: int, height: int) -> Array:
    """The 3×3 matrix from a camera's frame to columns and rows, in which whole numbers are the centres of pixels."""
    focal = height / 2 / math.tan(math.radians(FIELD_OF_VIEW / 2))
    return np.array([[focal, 0, (width - 1) / 2], [0, focal, (height - 1) / 2], [0, 0, 1]])
