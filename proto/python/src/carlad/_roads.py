"""Joins the parts in which a daemon sends a map's roads."""

from carlad._connection import Api
from carlad.v1.roads_pb2 import ReadRoadsRequest, RoadNetwork


def read(api: Api, server: str) -> RoadNetwork:
    whole = RoadNetwork()
    for part in api.world.ReadRoads(ReadRoadsRequest(server=server)):
        whole.MergeFrom(part)
    return whole
