"""A Gymnasium environment over a lease: `gymnasium.make("carlad.gym:carlad/Drive-v0")`."""

try:
    import gymnasium
except ModuleNotFoundError as error:
    if error.name != "gymnasium":
        raise
    message = "carlad.gym needs Gymnasium; install carlad with its extra, as carlad[gym]"
    raise ModuleNotFoundError(message, name=error.name) from None

from carlad.gym._env import DriveEnv

__all__ = ["DriveEnv"]

# A seed fixes where an episode starts, but CARLA's physics, pictures and noise may still differ.
gymnasium.register(
    "carlad/Drive-v0", "carlad.gym:DriveEnv", max_episode_steps=1000, nondeterministic=True
)
