# hadolint global ignore=DL3008
#
# From the repository's root:  docker build --file deploy/Dockerfile --target TARGET --tag carlad .
#
#   carla     the official CARLA image, plus carlad (the default)
#   ros2      the same CARLA on a ROS 2 image, plus carlad and carlad-ros
#   standin   carlad and its stand-in, which is not CARLA and needs no GPU
#
# For `ros2`, --build-context interfaces=DIR adds the message packages in DIR, such as carla_msgs.

ARG CARLA_IMAGE=carlasim/carla:0.9.16
# Where that image keeps CARLA: /home/carla up to 0.9.15.
ARG CARLA_ROOT=/workspace
ARG ROS_IMAGE=ros:jazzy-ros-core
ARG RUST_IMAGE=rust:1.95-bookworm
ARG STANDIN_IMAGE=busybox:1.37


FROM ${RUST_IMAGE} AS build
RUN apt-get update && apt-get install --yes --no-install-recommends tini \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /src
COPY . .
# Static, as CARLA's images have an older glibc than any builder. Naming the target keeps the flag
# from procedural macros, which cannot be static.
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/src/target \
    RUSTFLAGS='-C target-feature=+crt-static' \
    cargo build --locked --release --package carlad --target x86_64-unknown-linux-gnu \
    && install -D --strip target/x86_64-unknown-linux-gnu/release/carlad \
        /out/usr/local/bin/carlad
# A static glibc has `files` and `dns` built in. For any other source, such as the `compat` of
# Ubuntu 18.04, it would load the image's own module and abort.
RUN install -D --mode 644 LICENSE /out/usr/local/share/doc/carlad/LICENSE \
    && install /usr/bin/tini-static /out/usr/local/bin/tini \
    && mkdir /out/etc \
    && printf 'passwd: files\ngroup: files\nhosts: files dns\n' >/out/etc/nsswitch.conf


FROM ${STANDIN_IMAGE} AS standin
COPY --from=build /out /
ENV HOME=/tmp
USER 1000:1000
ENTRYPOINT ["tini", "--", "carlad"]
CMD ["serve"]


FROM ${CARLA_IMAGE} AS official


FROM scratch AS interfaces


FROM ${ROS_IMAGE} AS ros
RUN apt-get update && apt-get install --yes --no-install-recommends \
        "ros-${ROS_DISTRO}-ackermann-msgs" "ros-${ROS_DISTRO}-derived-object-msgs" \
        "ros-${ROS_DISTRO}-tf2-msgs" \
    && rm -rf /var/lib/apt/lists/*


FROM ros AS build-ros
SHELL ["/bin/bash", "-o", "pipefail", "-c"]
RUN apt-get update && apt-get install --yes --no-install-recommends \
        g++ libclang-dev make python3-colcon-common-extensions \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /interfaces
COPY --from=interfaces / .
# hadolint ignore=SC1090,SC3046
RUN source "/opt/ros/${ROS_DISTRO}/setup.bash" \
    && colcon build --merge-install --install-base /opt/interfaces --cmake-args -DBUILD_TESTING=OFF
COPY --from=build /usr/local/cargo /usr/local/cargo
COPY --from=build /usr/local/rustup /usr/local/rustup
ENV CARGO_HOME=/usr/local/cargo RUSTUP_HOME=/usr/local/rustup PATH=/usr/local/cargo/bin:${PATH}
WORKDIR /src
COPY . .
# hadolint ignore=SC1091,SC3046
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,id=ros,target=/src/target \
    source /opt/interfaces/setup.bash \
    && IDL_PACKAGE_FILTER="$(cat ros/message_packages.txt)" \
    cargo build --locked --release --package carlad-ros \
    && install -D --strip target/release/carlad-ros /out/libexec/carlad-ros \
    && install -D deploy/ros-wrapper.sh /out/bin/carlad-ros


# Humble and Jazzy have no packages for the Ubuntu of CARLA's images, so CARLA moves instead.
FROM ros AS ros2
ARG CARLA_ROOT
COPY --from=official --chown=1000:1000 ${CARLA_ROOT} /opt/carla
RUN apt-get update && apt-get install --yes --no-install-recommends \
        libegl1 libgl1 libomp5 libsdl2-2.0-0 libvulkan1 libxext6 vulkan-tools xdg-user-dirs \
        "ros-${ROS_DISTRO}-rmw-cyclonedds-cpp" "ros-${ROS_DISTRO}-rmw-zenoh-cpp" \
    && rm -rf /var/lib/apt/lists/* \
    && install --directory --owner 1000 --group 1000 /var/lib/carlad
COPY --from=build /out /
COPY --from=build-ros /opt/interfaces /opt/interfaces
COPY --from=build-ros /out /usr/local
ENV CARLA_TARGET=/opt/carla HOME=/var/lib/carlad NVIDIA_DRIVER_CAPABILITIES=all
USER 1000:1000
ENTRYPOINT ["tini", "--", "carlad"]
CMD ["serve"]


FROM official AS carla
ARG CARLA_ROOT
USER 0
# NVIDIA's Vulkan driver finds no device without the GLVND libraries. The older images list a CUDA
# repository whose key was withdrawn, which fails the update, so only Ubuntu's own list is read.
RUN apt-get update -o Dir::Etc::SourceParts=/nonexistent \
    && apt-get install --yes --no-install-recommends libegl1 libgl1 libxext6 \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /out /
ENV CARLA_TARGET=${CARLA_ROOT} NVIDIA_DRIVER_CAPABILITIES=all
# The image's user `carla`, by number so that Kubernetes can tell that it is not root.
USER 1000:1000
ENTRYPOINT ["tini", "--", "carlad"]
CMD ["serve"]
