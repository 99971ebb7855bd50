"""The GS200 emulator: its source ranges."""


def test_level_outside_range_is_rejected(open_client):
    client = open_client()
    assert client.send_commands("bias", ":SOUR:RANG 1", ":SOUR:LEV 0.1") == 0
    assert client.send_commands("bias", ":SOUR:LEV 1.3") == -222
    assert client.query_instrument("bias", ":SOUR:LEV?;:SOUR:RANG?") == "100E-3;1E0"
    assert client.plant.bias_v == 0
