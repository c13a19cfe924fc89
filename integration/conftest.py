import pytest

from integration.support import images
from integration.support.clients import Client
from integration.support.registries import Gate
from integration.support.runners import Runner
from integration.support.servers import Server
from rig.rig import Rig


@pytest.fixture(scope="session")
def rig():
    """Started if it is not running. If it cannot be, the tests fail."""
    rig = Rig()
    rig.up()
    images.push_all(rig)
    return rig


@pytest.fixture
def client(rig, tmp_path):
    return Client(rig, tmp_path)


@pytest.fixture
def server(rig, tmp_path):
    server = Server(rig, tmp_path / "served")
    yield server
    server.close()


@pytest.fixture
def gate(rig):
    gate = rig.namespace.call(Gate)
    yield gate
    gate.close()


@pytest.fixture(scope="session")
def runner(rig, worker_id):
    """A further daemon beside the rig's registry, whose cache a test may empty."""
    runner = Runner(rig, f"runner-{worker_id}")
    yield runner
    runner.remove()


@pytest.fixture(scope="session")
def spare_rig(rig, worker_id):
    """A second rig, for tests that prune, stop or starve their daemon. It collects all garbage all the time."""
    spare = Rig(
        f"spare-{worker_id}", worker_config="[[worker.oci.gcpolicy]]\nall = true\nreservedSpace = 1\nmaxUsedSpace = 1\n"
    )
    spare.copy_images_of(rig)
    yield spare
    spare.remove()


@pytest.fixture
def own_client(spare_rig, tmp_path):
    spare_rig.up()
    return Client(spare_rig, tmp_path)
