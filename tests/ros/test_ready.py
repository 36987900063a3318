"""Servers whose topics are there."""

import pytest
from harness import LONG_SURVEY, TIMEOUT, eventually, peer, verdict


@pytest.mark.parametrize("rmw", ["fastdds", "cyclonedds"])
def test_a_subscriber_with_the_given_domain_gets_both_topics(processes, rmw):
    daemon = processes.daemon(switches=["fps=20"])
    server = daemon.start("a", "--rmw", rmw, "--ros-domain-id", 7)
    assert verdict(server) == ("READY", "PUBLISHING")

    environment = server["ros"]["environment"]
    package = {"fastdds": "rmw_fastrtps_cpp", "cyclonedds": "rmw_cyclonedds_cpp"}[rmw]
    transports = {"FASTDDS_BUILTIN_TRANSPORTS": "UDPv4"} if rmw == "fastdds" else {}
    assert environment == {"ROS_DOMAIN_ID": "7", "RMW_IMPLEMENTATION": package} | transports
    # The wheels have only Fast DDS.
    environment["RMW_IMPLEMENTATION"] = "rmw_fastrtps_cpp"
    assert processes.spawn(peer("rclpy_probe"), environment).wait(TIMEOUT) == 0
    eventually(lambda: daemon.get("a")["ros"].get("clockRateHz", 0), lambda rate: 15 < rate < 25)


def test_a_real_cyclone_writer_with_a_large_map_is_read(processes):
    processes.cyclone_writer(domain=9, map_bytes=1_000_000)
    port = processes.standin("--standin-dialect=dev")
    flags = ["--ros2", "--rmw", "cyclonedds", "--ros-domain-id", 9]
    server = processes.daemon().call("server", "attach", "a", f"127.0.0.1:{port}", *flags)
    assert verdict(server) == ("READY", "PUBLISHING")
    assert "1000000 bytes" in server["ros"]["message"]


def test_two_servers_get_two_domains(processes):
    daemon = processes.daemon()
    servers = [daemon.start(name, "--ros-domain-id", "auto") for name in "ab"]
    assert [verdict(server) for server in servers] == [("READY", "PUBLISHING")] * 2
    assert [server["ros"]["domainId"] for server in servers] == [1, 2]

    daemon.call("server", "stop", "a")
    assert verdict(daemon.get("b")) == ("READY", "PUBLISHING")
    assert daemon.call("server", "restart", "b")["ros"]["domainId"] == 2


def test_auto_passes_over_a_domain_in_use(processes):
    processes.cyclone_writer(domain=1)
    server = processes.daemon(**LONG_SURVEY).start("a", "--ros-domain-id", "auto")
    assert (verdict(server), server["ros"]["domainId"]) == (("READY", "PUBLISHING"), 2)


def test_the_domain_is_the_daemons_unless_the_request_names_one(processes):
    daemon = processes.daemon(env={"ROS_DOMAIN_ID": "11"})
    server = daemon.start("a")
    assert (verdict(server), server["ros"]["domainId"]) == (("READY", "PUBLISHING"), 11)


@pytest.mark.parametrize("dialect", ["0.9.16", "0.10.0", "ue5-dev", "1.0"])
def test_a_build_without_the_map_topic_is_ready_on_the_clock_alone(processes, dialect):
    server = processes.daemon(dialect).start("a")
    assert verdict(server) == ("READY", "CLOCK_ONLY")
    assert f"CARLA {dialect} has no /carla/map" in server["stateDetail"]


def test_the_map_can_be_waived(processes):
    server = processes.daemon(switches=["ros-no-map"]).start("a", "--ros-map-topic", "waived")
    assert verdict(server) == ("READY", "CLOCK_ONLY")


def test_an_unticked_synchronous_world_is_ready(processes):
    port = processes.standin("--standin-dialect=dev", "--ros2")
    world = processes.world(port)
    world.set_synchronous(True)
    daemon = processes.daemon()
    server = daemon.call("server", "attach", "a", f"127.0.0.1:{port}", "--ros2")
    assert verdict(server) == ("READY", "WAITING_FOR_TICK")
    assert "nobody ticks" in server["stateDetail"]

    world.set_synchronous(False)
    daemon.reaches("a", "READY", "PUBLISHING")
    world.set_synchronous(True)
    daemon.reaches("a", "READY", "WAITING_FOR_TICK")


def test_a_command_that_carlad_runs_hears_the_topics_with_the_variables_that_it_gets(processes):
    options = ["--standin", "--ros2", "--ros-domain-id", "7"]
    result = processes.daemon().run("run", *options, "--", *peer("rclpy_probe"))
    assert result.returncode == 0, result.stderr
    assert float(result.stdout.split()[-1]) > 0
