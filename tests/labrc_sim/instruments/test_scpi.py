"""The SCPI parser and error queue."""


def test_parser_valid_and_invalid_messages_give_scpi_replies_and_errors(open_client):
    client = open_client()
    assert client.query_instrument("laser", "source1:function:mode?;shap?;:OUTPut?") == "CURR;DC;0"
    assert client.query_instrument("laser", "SOUR:CURR? MAX") == "1.000000E+00"
    errors = {"SOUR:CURRE 1": -113, "SOUR:CURR": -109, "SOUR:CURR 1,2": -108, "SOUR:CURR x": -104, "SOUR:CURR 2": -222}
    assert {command: client.send_commands("laser", command) for command in errors} == errors
    assert client.send_commands("laser", "BAD?") == -113  # the invalid query itself gets no reply
    client.send_commands("laser", *["BAD"] * 15)
    assert [client.send_commands("laser") for _ in range(10)] == [-113] * 8 + [-350, 0]
