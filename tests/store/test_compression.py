import pytest

from shunter.store.compression import compress, decompress

PAYLOAD = b'{"text": "' + b"a line of text " * 600 + b'"}'


def test_a_payload_shrinks_and_comes_back():
    assert len(compress(PAYLOAD)) < len(PAYLOAD) / 6
    assert decompress(compress(PAYLOAD)) == PAYLOAD


def test_a_payload_that_was_stored_plain_is_still_read():
    assert decompress(PAYLOAD) == PAYLOAD


def test_a_damaged_payload_is_a_value_error_and_so_is_parked():
    with pytest.raises(ValueError, match="damaged"):
        decompress(compress(PAYLOAD)[:-5])
