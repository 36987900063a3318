"""Each way for a topic to be silent has its own condition and remedy."""

import pytest
from harness import LONG_SURVEY, eventually, verdict

SHORT_TIMEOUT = {"timeout_seconds": 1}


@pytest.mark.parametrize(
    ("dialect", "switches", "flags", "condition"),
    [
        ("0.9.16", ["ros-not-built"], [], "NO_PUBLISHER"),
        ("dev", ["ros-no-data"], [], "NO_DATA"),
        ("dev", ["ros-no-map"], [], "NO_MAP"),
        ("unknown", ["ros-no-map"], [], "NO_MAP"),
        ("0.9.16", [], ["--ros-map-topic", "required"], "NO_MAP"),
    ],
)
def test_a_missing_topic_is_named(processes, dialect, switches, flags, condition):
    daemon = processes.daemon(dialect, switches, **SHORT_TIMEOUT)
    daemon.refusal("a", *flags)
    assert daemon.reaches("a", "DEGRADED", condition)["remedy"]


def test_a_log_line_ends_the_wait_at_once(processes):
    daemon = processes.daemon(switches=["ros-not-built"], timeout_seconds=3600)
    assert "ROS2 extension not build" in daemon.refusal("a")
    assert verdict(daemon.get("a")) == ("DEGRADED", "DISABLED")


def test_a_build_that_ignores_the_domain_is_found_on_domain_zero(processes):
    daemon = processes.daemon("0.9.16")
    assert "domain 0" in daemon.refusal("a", "--ros-domain-id", 5)
    ros = daemon.reaches("a", "DEGRADED", "WRONG_DOMAIN")
    assert (ros["domainId"], ros["observedDomainId"]) == (5, 0)
    assert ros["environment"]["ROS_DOMAIN_ID"] == "0"


@pytest.mark.parametrize("domain", [0, 5])
def test_an_older_clock_on_domain_zero_is_not_taken_for_the_servers(processes, domain):
    processes.cyclone_writer(domain=0)
    daemon = processes.daemon("0.9.16", ["ros-not-built"], **SHORT_TIMEOUT, **LONG_SURVEY)
    daemon.refusal("a", "--ros-domain-id", domain)
    assert verdict(daemon.get("a")) == ("DEGRADED", "NO_PUBLISHER")


def test_two_servers_on_one_domain_get_a_warning_and_two_clocks(processes):
    daemon = processes.daemon()
    daemon.start("a", "--ros-domain-id", 4)
    daemon.run("server", "start", "b", "--standin", "--ros2", "--ros-domain-id", 4)
    for name in "ab":
        daemon.reaches(name, "DEGRADED", "MULTIPLE_CLOCKS")
    assert any("server a is on ROS domain 4" in text for text in daemon.get("b")["warnings"])


def test_a_second_clock_degrades_a_server_only_while_it_is_there(processes):
    daemon = processes.daemon()
    daemon.start("a")
    other_writer = processes.cyclone_writer(domain=0)
    daemon.reaches("a", "DEGRADED", "MULTIPLE_CLOCKS")
    other_writer.terminate()
    daemon.reaches("a", "READY", "PUBLISHING")


def test_synchronous_mode_explains_silence_only_while_nobody_ticks(processes):
    port = processes.standin("--ros2", "--standin-ros-no-data")
    world = processes.world(port)
    world.set_synchronous(True)
    daemon = processes.daemon(**SHORT_TIMEOUT)
    daemon.run("server", "attach", "a", f"127.0.0.1:{port}", "--ros2")
    daemon.reaches("a", "READY", "WAITING_FOR_TICK")
    eventually(
        lambda: verdict(daemon.get("a")),
        lambda now: now == ("DEGRADED", "NO_DATA"),
        pause=lambda: world.call("tick_cue"),
    )


@pytest.mark.parametrize(
    ("setup", "cause"),
    [
        ({"probe": "/nowhere/carlad-ros"}, "cannot run /nowhere/carlad-ros"),
        ({"env": {"LD_LIBRARY_PATH": ""}}, "error while loading shared libraries"),
    ],
    ids=["not installed", "ROS not sourced"],
)
def test_without_a_probe_nothing_is_ready(processes, setup, cause):
    daemon = processes.daemon(**setup)
    assert cause in daemon.refusal("a")
    assert verdict(daemon.get("a")) == ("DEGRADED", "CANNOT_VERIFY")


def test_bad_values_are_refused_before_the_spawn(processes):
    daemon = processes.daemon()
    assert "232" in daemon.refusal("a", "--ros-domain-id", 233)
    assert "cyclonedds" in daemon.refusal("a", "--rmw", "opendds")
    assert daemon.children("standin") == []
