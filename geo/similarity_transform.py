"""Translation, rotation and scale. A point is the complex number x + iy, and maps to `factor * point + shift`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..schemas.window import Affine, Frame


class SimilarityTransform(NamedTuple):
    factor: complex = 1
    shift: complex = 0

    @classmethod
    def from_affine(cls, affine: Affine) -> "SimilarityTransform":
        return cls(complex(affine[0], affine[3]), complex(affine[2], affine[5]))

    @property
    def affine(self) -> Affine:
        factor, shift = complex(self.factor), complex(self.shift)
        return factor.real, -factor.imag, shift.real, factor.imag, factor.real, shift.imag

    @property
    def zoom(self) -> float:
        return abs(self.factor)

    def __call__[Points: (complex, np.ndarray)](self, points: Points) -> Points:
        return self.factor * points + self.shift

    def compose(self, other: "SimilarityTransform") -> "SimilarityTransform":
        """Returns the transform that applies this one and then `other`."""
        return SimilarityTransform(other.factor * self.factor, other(self.shift))

    def interpolate(self, fraction: float) -> "SimilarityTransform":
        """Returns this transform to the power `fraction`, so that fractions which sum to 1 compose to the whole."""
        factor = complex(self.factor) ** fraction
        shift_factor = fraction if abs(self.factor - 1) < 1e-9 else (factor - 1) / (self.factor - 1)
        return SimilarityTransform(factor, self.shift * shift_factor)


def compute_transforms_to_last_frame(
    frames: Sequence[Frame],
) -> tuple[dict[int, SimilarityTransform], SimilarityTransform]:
    """Returns the transforms to the last frame: from each frame by number, and from the frame before the first."""
    transforms, to_last_frame = {}, SimilarityTransform()
    for frame in reversed(frames):
        transforms[frame.number] = to_last_frame
        to_last_frame = SimilarityTransform.from_affine(frame.motion.affine).compose(to_last_frame)
    return transforms, to_last_frame
