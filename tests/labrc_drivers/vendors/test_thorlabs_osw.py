from support.transcripts import replay_transcript


def test_osw22_matches_transcript():
    with replay_transcript(
        "switch", "osw22", "> I?\n< any\n> S 2\n> S?\n< 1\n> S?\n< 1\n> S?\n< 2", b"\r\n", serial=True
    ) as switch:
        switch.move_to(2)
