import json

import pytest

from sluice.ports import SluiceError
from sluice_cli.services.find.matching import matcher


@pytest.mark.parametrize(
    ("typed", "text"),
    [
        (" 1234 ", "ORD-1234"),
        ("1234", "12345 ORD1234"),
        ("zoë", "ZOE\u0308 Å"),
        ("STRASSE", "Hauptstr. oder Straße"),
        ("東京", "東京都"),
        ("a+b (c)", "x a+b (c)"),
        ('Zoë "😀" a/b', json.dumps({"name": 'Zoë "😀" a/b'}).replace("/", "\\/")),
        ("second", json.dumps("first\nsecond")),
        (r"C:\new", r"C:\new"),
        ("c6538ee2", "c6538ee2-e943-4c19-a3ed-4a0c8026d260"),
        ("ORD", "ORD1234567890123456"),
        ("1234", "AB1234"),
    ],
)
def test_a_value_is_found_however_it_is_spelled(typed, text):
    assert matcher(typed)(text)


@pytest.mark.parametrize(("typed", "text"), [("1234", "12345"), ("1234", "01234"), ("ann", "Anna")])
def test_part_of_a_word_or_number_is_found_only_on_request(typed, text):
    assert not matcher(typed)(text)
    assert matcher(typed, is_partial=True)(text)


@pytest.mark.parametrize(
    ("typed", "text"),
    [
        ("a3", '{"requestId": "c6538ee2-e943-4c19-a3ed-4a0c8026d260"}'),
        ("8228", "DA14DEB1-8228-42C3-A178-12FBE75E3515"),
        ("17", "etag e6c9ab53782f17f0c49451487556a635."),
    ],
)
def test_a_short_value_is_found_inside_a_random_id_only_on_request(typed, text):
    assert not matcher(typed)(text)
    assert matcher(typed)(f"{text} {typed}")
    assert matcher(typed, is_partial=True)(text)


def test_an_empty_value_is_refused():
    with pytest.raises(SluiceError, match="Give a value"):
        matcher(" ")
