"""Publishes as CARLA does through Cyclone DDS: bare writers, a volatile clock, a latched map."""

import itertools
import signal
import sys
import time
from dataclasses import dataclass

from cyclonedds.domain import DomainParticipant
from cyclonedds.idl import IdlStruct
from cyclonedds.idl.types import int32, uint32
from cyclonedds.pub import DataWriter
from cyclonedds.qos import Policy, Qos
from cyclonedds.topic import Topic


@dataclass
class Clock(IdlStruct, typename="rosgraph_msgs::msg::dds_::Clock_"):
    sec: int32
    nanosec: uint32


@dataclass
class String(IdlStruct, typename="std_msgs::msg::dds_::String_"):
    data: str


# An orderly exit withdraws the writers.
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
domain, map_bytes = map(int, sys.argv[1:])
participant = DomainParticipant(domain)


def writer(name, kind, durability):
    qos = Qos(Policy.Reliability.Reliable(10**8), Policy.History.KeepLast(1), durability)
    return DataWriter(participant, Topic(participant, name, kind), qos)


clock = writer("rt/clock", Clock, Policy.Durability.Volatile)
open_drive = writer("rt/carla/map", String, Policy.Durability.TransientLocal)
open_drive.write(String("x" * map_bytes))
print("publishing", flush=True)
for tick in itertools.count():
    clock.write(Clock(tick // 20, tick % 20 * 50_000_000))
    time.sleep(0.05)
