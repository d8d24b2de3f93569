import pytest

from sluice.ports import SluiceError
from sluice_cli.services.project import find_project, write_project


def test_a_written_project_is_found_and_never_overwritten(tmp_path):
    write_project(tmp_path)
    assert find_project(tmp_path) == tmp_path.resolve()
    with pytest.raises(SluiceError, match="Nothing was written"):
        write_project(tmp_path)
