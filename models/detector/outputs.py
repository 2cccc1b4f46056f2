"""Names and layouts of the detector networks' outputs."""

from enum import IntEnum

# Channels of one cell of an object map. The fusion network and the dense detector use this layout.
SCORE = 0  # objectness logit
OFFSET = slice(1, 3)  # box center minus cell center, x then y, in cells
LOG_SIZE = slice(3, 5)  # log(width / SIZE_UNIT_PX), log(height / SIZE_UNIT_PX)
BOX_DELTAS = slice(1, 5)  # the verifier's vector has this layout too, with its box relative to the crop
KIND = slice(5, 8)  # one logit for each of KINDS
CHANNEL_COUNT = 8
SIZE_UNIT_PX = 16

# Output names.
OBJECTS = "objects"
SURFACES = "surfaces"

FUSION_STRIDE = 8
PATCH_BYTES = FUSION_STRIDE**2 * 3 // 2  # of one YUV 4:2:0 patch, the fusion network's input cell
DENSE_STRIDE = 4
SURFACE_STRIDE = 8
INPUT_MULTIPLE = 32  # the coarsest stride of both networks: input sides must be multiples of it


class SurfaceClass(IntEnum):
    """Values of a surface mask. The first four are also the channels of the `surfaces` output."""

    WATER = 0
    LAND = 1
    SKY = 2
    VESSEL = 3
    UNKNOWN = 255
