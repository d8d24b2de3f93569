from sluice_cli.local.sandbox import sealed


def test_nothing_that_leads_to_a_real_account_survives():
    users = {
        "AWS_PROFILE": "real",
        "AWS_SESSION_TOKEN": "real",
        "AWS_ACCESS_KEY_ID": "real",
        "AWS_ENDPOINT_URL_S3": "real",
        "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "real",
        "AWS_CONTAINER_CREDENTIALS_FULL_URI": "real",
        "BOTO_CONFIG": "real",
        "HOME": "kept",
    }
    environment = sealed(users, "http://127.0.0.1:1")
    assert "real" not in environment.values()
    assert environment["HOME"] == "kept"
    assert environment["no_proxy"] == "127.0.0.1,localhost"
