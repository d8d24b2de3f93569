from sluice.notifier.routing import channels_of, pagers_not_in
from sluice.notifier.settings import Settings

SETTINGS = Settings(urls=("chat://secret",), page_urls=("chat://secret", "page://secret"))


def test_a_url_in_both_settings_is_one_channel_whose_name_hides_it():
    names = [channel.name for channel in channels_of(SETTINGS, "critical")]
    assert names == ["Channel 1 of page_urls (chat)", "Channel 2 of page_urls (page)"]


def test_a_warning_leaves_out_the_pagers():
    channels = channels_of(SETTINGS, "warning")
    assert [each.url for each in channels] == ["chat://secret"]
    assert [each.url for each in pagers_not_in(channels, SETTINGS)] == ["page://secret"]
