"""The client for asyncio."""

import asyncio
import inspect

import pytest

import carlad
import support
from carlad import aio
from carlad.v1.lease_pb2 import ListPoolsRequest

SMALL = carlad.sensor("sensor.camera.rgb", "front", image_size_x=160, image_size_y=120)


@pytest.mark.parametrize("name", aio.__all__)
def test_it_has_every_method_of_the_blocking_client(name):
    public = {it for it, _ in inspect.getmembers(getattr(carlad, name)) if not it.startswith("_")}
    assert public - set(dir(getattr(aio, name))) == set()


def test_two_simulators_are_stepped_from_one_thread(pool):
    async def drive(client, throttle):
        async with client.lease(timeout=support.TIMEOUT) as sim:
            car = await sim.spawn(support.COMMON_CAR)
            async with sim.attach(SMALL, parent=car):
                first = await sim.step({car: carlad.VehicleControl(throttle=throttle)})
                bundles = [bundle async for bundle in sim.steps(10, actors=[car])]
            assert [it["front"].number - first.number for it in bundles] == list(range(1, 11))
            assert await sim.actors("sensor.") == []
            return bundles[-1].actors[0].velocity.x

    async def main():
        async with aio.Client() as client:
            return await asyncio.gather(drive(client, 0.3), drive(client, 1))

    slow, fast = asyncio.run(main())
    assert 0 < slow < fast
    assert pool.cli("lease", "list") == []


def test_a_cancelled_wait_for_a_lease_leaves_the_line(pool):
    def waiting():
        with carlad.Client() as client:
            return client.api.leases.ListPools(ListPoolsRequest()).pools[0].waiting_count

    async def main():
        async with aio.Client() as client, client.lease(), client.lease():
            third = asyncio.ensure_future(client.lease())
            await asyncio.to_thread(support.until, "it waits", waiting)
            third.cancel()
            with pytest.raises(asyncio.CancelledError):
                await third
            await asyncio.to_thread(support.until, "it has left", lambda: not waiting())

    asyncio.run(main())
    assert pool.cli("lease", "list") == []


def test_a_cancelled_task_releases_its_lease_and_errors_keep_their_kind(pool):
    async def stream(client, began):
        async with client.lease() as sim, sim.attach(SMALL) as rig:
            with pytest.raises(carlad.NotFound):
                await sim.spawn("vehicle.none")
            async for _ in rig.stream():
                began.set()

    async def main():
        async with aio.Client() as client, asyncio.timeout(support.TIMEOUT):
            task = asyncio.create_task(stream(client, began := asyncio.Event()))
            await began.wait()
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
            assert pool.cli("lease", "list") == []

    asyncio.run(main())
