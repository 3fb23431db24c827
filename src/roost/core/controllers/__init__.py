"""All that the cluster does by itself. `base.py` has the interface."""

from roost.core.controllers.backups import Backups, Restores
from roost.core.controllers.base import Controller
from roost.core.controllers.contents import BuiltImages, Contents
from roost.core.controllers.disk_migrations import DiskMigrations
from roost.core.controllers.fences import Fences
from roost.core.controllers.hosts import Hosts
from roost.core.controllers.jobs import Jobs
from roost.core.controllers.names import IngressPorts, ServiceAddresses
from roost.core.controllers.nodes import Nodes
from roost.core.controllers.restarts import Restarts
from roost.core.controllers.stacks import Stacks
from roost.core.controllers.tokens import Tokens
from roost.core.controllers.volume_moves import OldCopies, VolumeDrains, VolumeMoves

# A step serves them in this order, so that jobs are placed on what the others have freed.
CONTROLLERS: tuple[type[Controller], ...] = (
    ServiceAddresses,
    IngressPorts,
    Tokens,
    Nodes,
    Fences,
    Jobs,
    Stacks,
    Restarts,
    VolumeMoves,
    VolumeDrains,
    OldCopies,
    DiskMigrations,
    Backups,
    Restores,
    Contents,
    BuiltImages,
    Hosts,
)
