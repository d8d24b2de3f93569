import pytest

from sluice.processor.uploads.state import Reports
from sluice_cli.services.uploads.service import UploadService
from tests.support.fakes import FakeBucket, FakeParameters, FakeStore
from tests.support.job_queue import JobQueue
from tests.support.stored_uploads import StoredUploads
from tests.support.timeline import Timeline


@pytest.fixture
def service():
    clock, settings = Timeline(), FakeParameters(url="https://api.example/", rate="10/s")
    queue = JobQueue(clock, "jobs")
    reports = Reports(FakeStore())
    return UploadService(reports, FakeBucket(), queue, FakeStore(), settings, 1, "in/", clock)


@pytest.fixture
def stored(service):
    return StoredUploads(service.reports, service.archive, service.clock)
