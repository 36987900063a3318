"""The stand-in's towns and switches, and a server's roads."""

import asyncio

import pytest

import carlad
from carlad import aio

TOWN = """<OpenDRIVE><road length="100" id="7" junction="-1">
<planView><geometry s="0" x="0" y="0" hdg="0" length="100"><line/></geometry></planView>
<lanes><laneSection s="0"><right>
<lane id="-1" type="driving"><width sOffset="0" a="4" b="0" c="0" d="0"/></lane>
</right></laneSection></lanes></road></OpenDRIVE>"""
IN_MY_TOWN = """
import pytest

@pytest.mark.carlad(map="MyTown")
def test_has_its_road(simulator):
    assert [lane.road_id for lane in simulator.roads().lanes] == ["7"]
"""


@pytest.fixture
def folder(pytester, monkeypatch):
    """The working directory, with the folder `towns`."""
    monkeypatch.setenv("CARLAD_HISTORY_DIR", str(pytester.path / "history"))
    (pytester.mkdir("towns") / "MyTown.xodr").write_text(TOWN)
    return pytester.path


def test_a_local_daemon_takes_any_folder_but_no_switch_that_writes(folder):
    with carlad.local_daemon() as client:
        sim = client.launch(standin_maps="towns", standin_switches=["fps=20"], map="MyTown")
        town = client.roads(sim.server)
        with pytest.raises(carlad.ServerFailed, match="invalid value 'fast'"):
            client.launch(standin_switches=["fps=fast"])
        with pytest.raises(carlad.NotAllowed, match="call-log"):
            client.launch(standin_switches=["call-log=calls.jsonl"])
    assert (town.map, town.lanes[0].outer_edge[0].y) == ("MyTown", 4)


def test_another_daemon_takes_only_what_its_operator_allows(folder, client):
    with pytest.raises(carlad.NotAllowed, match="standin_maps"):
        client.launch(standin_maps=folder / "towns")
    with pytest.raises(carlad.NotAllowed, match="call-log"):
        client.launch(standin_switches=["call-log=calls.jsonl"])
    with pytest.raises(TypeError, match="takes a list"):
        client.launch(standin_switches="scenery")


def test_asyncio_has_the_switches_and_the_roads(daemon):
    async def main():
        async with aio.Client(daemon.address) as client:
            sim = await client.launch(standin_switches=["no-weather"])
            return await sim.world(), await sim.roads(), await client.roads(sim.server)

    world, roads, same = asyncio.run(main())
    assert world.weather.sun_altitude_angle == 0
    assert roads == same and roads.lanes and roads.episode_id == world.episode_id


def test_the_fixture_takes_a_folder_and_switches(folder, pytester):
    pytester.makepyfile(IN_MY_TOWN)
    options = ["--carlad-standin-maps=towns", "--carlad-standin-switch=call-log=calls.jsonl"]
    pytester.runpytest_subprocess(*options).assert_outcomes(passed=1)
    assert "MyTown" in (folder / "calls.jsonl").read_text()


def test_the_fixture_shows_the_standins_error(folder, pytester):
    pytester.makepyfile(IN_MY_TOWN)
    result = pytester.runpytest_subprocess("--carlad-standin-maps=missing")
    result.assert_outcomes(errors=1)
    result.stdout.fnmatch_lines([f"*cannot use its options*{folder}/missing*"])
