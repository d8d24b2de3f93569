import pytest

from sluice.notifier.settings import CHANNELS, URLS


def test_urls_keep_their_own_commas():
    text = 'mailto://u:p@example.com?to=a@example.com,b@example.com,\r\n "slack://a/b/c" json://h,'
    assert URLS.read(text) == (
        "mailto://u:p@example.com?to=a@example.com,b@example.com",
        "slack://a/b/c",
        "json://h",
    )


@pytest.mark.parametrize(
    "text",
    [
        "shop=slack://a?x=1,search=json://h",
        'Shop = "slack://a?x=1";\r\nsearch: json://h',
        "shop slack://a?x=1\nsearch json://h",
    ],
)
def test_channels_as_people_type_them(text):
    assert CHANNELS.read(text) == (("shop", "slack://a?x=1"), ("search", "json://h"))


@pytest.mark.parametrize("text", ["slack://a", "shop", "shop=a", "a=json://h\nb=oops"])
def test_a_channel_needs_a_name_and_a_url(text):
    with pytest.raises(ValueError):  # noqa: PT011
        CHANNELS.read(text)
