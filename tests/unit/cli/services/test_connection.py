import json
import shlex

import pytest

from sluice.ports import SluiceError
from sluice_cli.services import stack as stacks
from sluice_cli.services.connection import Connection
from sluice_cli.services.stack import Stack, StackOptions

ARN = "arn:aws:cloudformation:us-east-1:123456789012:stack/test/1"


def test_a_profile_whose_keys_expire_is_read_again(tmp_path, monkeypatch):
    keys, config = tmp_path / "keys.json", tmp_path / "config"
    config.write_text(f"[profile own]\ncredential_process = cat {shlex.quote(str(keys))}\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(config))

    def issue(name, year):
        fields = {"Version": 1, "AccessKeyId": name, "SecretAccessKey": "test"}
        keys.write_text(json.dumps(fields | {"Expiration": f"{year}-01-01T00:00:00Z"}))

    def describe(name, session):
        key = session.get_credentials().get_frozen_credentials().access_key
        return Stack(name, ARN, {"SettingsPrefix": key}, session, {})

    monkeypatch.setattr(stacks, "describe", describe)
    issue("first", 2999)
    connection = Connection(StackOptions("test", profile="own"))
    first = connection.stack()
    assert first.session.client("sqs") is connection.stack().session.client("sqs")

    issue("old", 2000)
    first.session.get_credentials()._expiry_time = first.session.get_credentials()._time_fetcher()
    with pytest.raises(SluiceError) as raised:
        connection.stack()
    assert connection.note(raised.value).kind == "credentials"
    issue("second", 2999)
    assert connection.stack().output("SettingsPrefix") == "second"
