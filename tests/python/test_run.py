"""`carlad run` around Python scripts, and on a terminal."""

import os
import signal
import subprocess
import sys

RUN = ["carlad", "run", "--standin", "--"]


def test_a_script_under_carlad_run_uses_that_lease():
    script = """if True:
        import carla, carlad, os
        with carlad.Client() as client:
            with client.inherited_lease() as sim:
                car = sim.spawn("vehicle.tesla.model3")
        official = carla.Client(os.environ["CARLA_HOST"], int(os.environ["CARLA_PORT"]))
        official.set_timeout(60)
        print(official.get_world().get_actor(car.id).type_id)"""
    command = [*RUN, sys.executable, "-c", script]
    assert subprocess.check_output(command, text=True) == "vehicle.tesla.model3\n"


def test_a_terminals_ctrl_c_is_not_passed_on_a_second_time():
    # It leaves the terminal's session, so that it hears only what carlad sends.
    listener = """if True:
        import os, signal
        os.setsid()
        heard = {signal.SIGINT, signal.SIGUSR1}
        signal.pthread_sigmask(signal.SIG_BLOCK, heard)
        print("listening", flush=True)
        for _ in range(2):
            print(signal.sigwait(heard).name, flush=True)"""
    keyboard, terminal = os.openpty()
    on_terminal = ["env", "--default-signal", "setsid", "--ctty"]
    command = [*on_terminal, *RUN, sys.executable, "-c", listener]
    with subprocess.Popen(command, stdin=terminal, stdout=subprocess.PIPE, text=True) as run:
        assert run.stdout.readline() == "listening\n"
        os.write(keyboard, b"\x03")
        # The terminal sends the signal before it echoes the key.
        assert os.read(keyboard, 1) == b"^"
        for sent in (signal.SIGUSR1, signal.SIGINT):
            run.send_signal(sent)
            assert run.stdout.readline() == f"{sent.name}\n"
    assert run.returncode == 0
    os.close(keyboard)
    os.close(terminal)


HARNESS = """if True:
    import atexit, os, signal, socket, subprocess, time
    import carla

    with socket.socket() as free:
        free.bind(("localhost", 0))
        asked = free.getsockname()[1]
    launcher = os.path.join(os.environ["CARLA_ROOT"], "CarlaUE4.sh")
    line = f"{launcher} -RenderOffScreen -nosound -carla-rpc-port={asked} -graphicsadapter=0"
    server = subprocess.Popen(line, shell=True, start_new_session=True)
    atexit.register(os.killpg, server.pid, signal.SIGKILL)
    while socket.socket().connect_ex(("localhost", asked)):
        time.sleep(0.02)
    client = carla.Client("localhost", asked)
    client.set_timeout(60)
    world = client.load_world("Town03")
    world.apply_settings(carla.WorldSettings(synchronous_mode=True, fixed_delta_seconds=0.05))
    frames = []
    blueprint = world.get_blueprint_library().find("sensor.other.imu")
    imu = world.spawn_actor(blueprint, carla.Transform())
    imu.listen(frames.append)
    while not frames:
        world.tick()
    imu.stop()
    print(world.get_map().name)"""


def test_the_official_client_works_through_a_launcher_that_a_harness_starts():
    printed = subprocess.check_output([*RUN, sys.executable, "-c", HARNESS], text=True)
    assert printed == "Carla/Maps/Town03\n"
