import io

from rich.console import Console

from sluice_cli.services.progress import Advanced, Finished, Note, Working
from sluice_cli.terminal import showing_progress


def test_each_kind_of_progress_is_shown_and_control_characters_are_escaped():
    console = Console(file=io.StringIO(), markup=False)
    with showing_progress(to=console) as show:
        show(Working("Building"))
        show(Finished("Building", 2.0))
        show(Advanced("Sending", 0, 5))
        show(Note("A name with \x1b[2J"))
        show(Advanced("Sending", 5, 5))
    built, note, bar = console.file.getvalue().splitlines()
    assert built == "✓ Building (2 s)"
    assert note == r"A name with \x1b[2J"
    assert bar.startswith("Sending")
    assert bar.endswith("5/5")
