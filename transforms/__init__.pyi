from .detect_objects import DetectionOutputs as DetectionOutputs
from .detect_objects import DetectObjects as DetectObjects
from .read_video import ReadVideo as ReadVideo
from .track_objects import TrackObjects as TrackObjects
