"""The minimum size of a frame or photo."""

MIN_SIDE_PX = 16
TOO_SMALL_MESSAGE = f"it is under {MIN_SIDE_PX} pixels wide or high, which is too small to search"
