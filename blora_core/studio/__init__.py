"""The facade that the page, the API and the commands call, and the values that it hands out."""

from ..jobs.planning import Estimate
from ..jobs.progress import State
from ..jobs.workers.interface import Pool
from ..store.card import Card, adapter_key
from ..store.config import Config
from ..store.desk import Desk
from ..store.files import without_system_files
from ..store.gallery import Entry, is_study
from ..store.output import Output
from ..store.sharing import Sharing
from ..store.study import Study
from .host import Host
from .shelves import FOLDERS, Shelves
from .studio import Studio
from .workshop import MOST_RESULTS

__all__ = [
    "FOLDERS",
    "MOST_RESULTS",
    "Card",
    "Config",
    "Desk",
    "Entry",
    "Estimate",
    "Host",
    "Output",
    "Pool",
    "Sharing",
    "Shelves",
    "State",
    "Studio",
    "Study",
    "adapter_key",
    "is_study",
    "without_system_files",
]
