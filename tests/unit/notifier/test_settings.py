from sluice.notifier.settings import URLS


def test_urls_keep_their_own_commas():
    text = 'mailto://u:p@example.com?to=a@example.com,b@example.com,\r\n "slack://a/b/c" json://h,'
    assert URLS.read(text) == (
        "mailto://u:p@example.com?to=a@example.com,b@example.com",
        "slack://a/b/c",
        "json://h",
    )
