"""Local mode has no login, so it answers only to its own names."""

import httpx

from benchmarks.processes import ONE_WORKER, Server


def test_local_mode_refuses_a_strangers_name_on_any_address(quick, tmp_path):
    ours = ["localhost:7860", "127.0.0.1", "[::1]:80", "192.0.2.7:7860", "Studio.example"]
    theirs = ["rebound.example", "localhost.rebound.example", "127.0.0.1.rebound.example:7860"]
    with Server(
        tmp_path,
        quick,
        [*ONE_WORKER, "--host", "0.0.0.0"],
        BLORA_MODE="local",
        BLORA_HOSTS="other.example, studio.example",
    ) as server:
        answers = [httpx.get(f"{server.url}/config", headers={"Host": host}) for host in ours + theirs]

    assert [answer.status_code for answer in answers] == [200] * len(ours) + [400] * len(theirs)
    assert "BLORA_HOSTS" in answers[-1].text
