from sluice_cli.services.site_keys import files_in


def test_a_file_that_is_left_out_is_reported_to_the_callback(tmp_path):
    (tmp_path / "page.html").touch()
    (tmp_path / "broken").symlink_to("nowhere")
    events = []
    assert list(files_in(tmp_path, events.append)) == ["page.html"]
    [note] = events
    assert "broken link" in note.text
