from .app.api import open_mission as open_mission
from .app.api import scan as scan
from .app.planning import plan_search as plan_search
from .geo.drift_api import forecast_drift as forecast_drift
from .mission.facade import Mission as Mission
from .models.detector.api import Detector as Detector
from .models.detector.api import detect as detect
from .models.detector.detections import Detections as Detections
from .pipelines.watch.session import WatchSession as WatchSession
from .pipelines.watch.session import watch as watch
from .schemas.contact import Contact as Contact
from .schemas.errors import InputError as InputError
from .schemas.forecast import Forecast as Forecast
from .schemas.object_detector import ObjectDetector as ObjectDetector
from .schemas.plan import SearchPlan as SearchPlan
from .schemas.pose import TelemetrySettings as TelemetrySettings
from .schemas.position import Fix as Fix
from .schemas.scan import ScanSettings as ScanSettings
from .schemas.track_update import TrackUpdate as TrackUpdate
from .schemas.unsearched import UnsearchedReason as UnsearchedReason
from .schemas.window import Window as Window

__version__: str
